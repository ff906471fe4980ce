import type { VNode } from 'preact';

const KEY = 'billet-theme';
const root = document.documentElement;
root.dataset.theme = localStorage.getItem(KEY) ?? 'auto';

export function ThemeChoice(): VNode {
  return (
    <select
      aria-label="Theme"
      value={root.dataset.theme}
      onChange={({ currentTarget: { value } }) => localStorage.setItem(KEY, (root.dataset.theme = value))}
    >
      <option value="auto">System theme</option>
      <option value="light">Light</option>
      <option value="dark">Dark</option>
    </select>
  );
}
