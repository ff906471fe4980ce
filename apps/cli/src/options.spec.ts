import type { Command, Option } from 'commander';
import { buildProgram } from './program';

const withChildren = (command: Command): Command[] => [command, ...command.commands];

/** What the flag holds once it has been given twice, or the error. */
function givenTwice(name: string, { long = '' }: Option, values: readonly string[]): unknown {
  const command = withChildren(buildProgram()).find((one) => one.name() === name)!;
  command.exitOverride().configureOutput({ writeErr: () => undefined });
  try {
    command.parseOptions(values.flatMap((value) => [long, value]));
  } catch (error) {
    return (error as Error).message;
  }
  return command.opts()[command.options.find((one) => one.long === long)!.attributeName()];
}

it('no flag of any command drops a value: it keeps them all if its help says so, and is bad usage otherwise', () => {
  const flags = withChildren(buildProgram()).flatMap((command) =>
    command.options.filter(({ required, optional }) => required || optional).map((option) => ({ command, option })),
  );
  expect(flags.length).toBeGreaterThan(50);
  for (const { command, option } of flags) {
    const values = option.argChoices?.slice(0, 2) ?? ['1', '2'];
    expect([command.name(), option.long, givenTwice(command.name(), option, values)]).toEqual([
      command.name(),
      option.long,
      option.description.includes('may be repeated') ? values : expect.stringContaining('may be given only once'),
    ]);
  }
});
