import { join } from 'node:path';
import axe from 'axe-core';
import type { Locator, Page } from 'playwright-core';

const NARROW = { width: 380, height: 800 };

/** The dashboard in a browser's tab, as an operator uses it. */
export class Dashboard {
  /** What the page has logged as errors, and whatever it asked of another site. */
  readonly errors: string[] = [];
  /** The paths below /v1 that it has asked for. */
  readonly requests: string[] = [];

  constructor(
    readonly page: Page,
    readonly api: string,
  ) {
    page.setDefaultTimeout(120_000);
    page.on('console', (message) => void (message.type() === 'error' && this.errors.push(message.text())));
    page.on('pageerror', ({ message }) => void this.errors.push(message));
    page.on('request', (request) => {
      const url = request.url();
      if (url.startsWith(`${api}/v1`)) this.requests.push(url.slice(`${api}/v1`.length));
      else if (!url.startsWith(api) && !url.startsWith('data:')) this.errors.push(url);
    });
  }

  open = (view: string) => this.page.goto(`${this.api}/#/${view}`);
  see = (text: string | RegExp, within: Page | Locator = this.page) => within.getByText(text).first().waitFor();
  button = (name: string, within: Page | Locator = this.page) =>
    within.getByRole('button', { name, exact: true }).first();
  dialog = () => this.page.getByRole('dialog');

  confirm = async (name: string) => {
    await this.button(name, this.dialog()).click();
    await this.dialog().waitFor({ state: 'detached' });
  };

  /** A table's cells, row by row. */
  rows = (label: string) =>
    this.page
      .getByRole('group', { name: label, exact: true })
      .locator('tbody tr')
      .evaluateAll((rows) => rows.map((row) => Array.from(row.children, (cell) => cell.textContent.trim())));

  /** In both themes, and with nothing cut off in a narrow window. With SCREENSHOTS set to a folder, it saves each. */
  expectAccessible = async (name?: string) => {
    const { page } = this;
    const wide = page.viewportSize()!;
    const save = async (look: string) =>
      name &&
      process.env.SCREENSHOTS &&
      page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}-${look}.png`), fullPage: true });
    await page.evaluate(axe.source);
    for (const colorScheme of ['dark', 'light'] as const) {
      await page.emulateMedia({ colorScheme });
      const { violations, passes } = await page.evaluate<axe.AxeResults>('axe.run()');
      const serious = violations.filter(({ impact }) => impact === 'serious' || impact === 'critical');
      expect(serious.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${colorScheme} ${id}: ${html}`))).toEqual([]);
      expect(passes.map(({ id }) => id)).toContain('color-contrast');
      await save(colorScheme);
    }
    await page.setViewportSize(NARROW);
    await save('narrow');
    expect(await page.evaluate('document.documentElement.scrollWidth')).toBeLessThanOrEqual(NARROW.width);
    await page.setViewportSize(wide);
  };
}
