import { type Browser, chromium, type Page } from 'playwright-core';

/** Debian's. */
export const launchBrowser = (): Promise<Browser> => chromium.launch({ executablePath: '/usr/bin/chromium' });

export async function signIn(page: Page, api: string, token: string): Promise<void> {
  await page.goto(api);
  await page.getByLabel('Token').fill(token);
  await page.keyboard.press('Enter');
}
