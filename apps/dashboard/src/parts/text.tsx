import { escapeControls } from '@billet/narration';
import type { VNode } from 'preact';

/** Shows text from a guest, a host or a file as it is. */
export const Verbatim = ({ label, text }: { label: string; text: string }): VNode => (
  <>
    <h3>{label}</h3>
    <pre role="group" aria-label={label} tabIndex={0}>
      {escapeControls(text)}
    </pre>
  </>
);

const CHANGES: Readonly<Record<string, string>> = { '+': 'added', '-': 'removed' };

export const Diff = ({ lines }: { lines: readonly string[] }): VNode => (
  <pre role="group" aria-label="Changes to the manifest" tabIndex={0}>
    {lines.map((line) => (
      <span class={CHANGES[line.charAt(0)]}>{`${escapeControls(line)}\n`}</span>
    ))}
  </pre>
);
