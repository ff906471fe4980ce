import type { Command, Option } from 'commander';

/* The shell hands over the words so far. Where Billet offers nothing, the shell completes file names. */

export const COMPLETION_SCRIPTS = {
  bash: `_billet() { mapfile -t COMPREPLY < <(billet __complete "\${COMP_WORDS[@]:1:COMP_CWORD}"); }
complete -o default -F _billet billet`,
  zsh: `_billet() {
  local -a found=(\${(f)"$(billet __complete "\${(@)words[2,CURRENT]}")"})
  if (( $#found )); then compadd -a found; else _files; fi
}
compdef _billet billet`,
  fish: `complete -c billet -f -n 'count (__billet) >/dev/null' -a '(__billet)'
function __billet
  set -l word (commandline -ct)
  billet __complete (commandline -opc)[2..] "$word"
end`,
};

/** The completions for the last of the words, which is the one being typed. */
export function completions(program: Command, words: readonly string[]): string[] {
  const typing = words.at(-1) ?? '';
  const commands = program.createHelp().visibleCommands(program);
  const options = [...program.options];
  let command: Command | undefined;
  let awaiting: Option | undefined;
  let operands = 0;
  for (const word of words.slice(0, -1)) {
    // Bash makes three words of --flag=value.
    if (awaiting) awaiting = word === '=' ? awaiting : undefined;
    else if (word.startsWith('-'))
      awaiting = options.find(({ long, short, required }) => required && [long, short].includes(word));
    else if (command) operands++;
    else {
      command = commands.find((one) => one.name() === word);
      if (!command) return [];
      options.push(...command.options);
    }
  }
  const offered = (): readonly string[] => {
    if (awaiting) return awaiting.argChoices ?? [];
    if (typing.startsWith('-')) return [...options.flatMap(({ long }) => long ?? []), '--help'];
    if (!command || command.name() === 'help') return commands.map((one) => one.name());
    return command.registeredArguments[operands]?.argChoices ?? [];
  };
  return offered().filter((one) => one.startsWith(typing));
}
