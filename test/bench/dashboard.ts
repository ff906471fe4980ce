import type { Page } from 'playwright-core';
import { launchBrowser, signIn } from '../support/browser';
import { shop, withCluster } from './cluster';
import { median, medianOf, seconds, table } from './report';

const [HOSTS, VMS] = [1000, 10_000];

const painted = (page: Page): Promise<unknown> =>
  page.evaluate('new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)))');

/** From the request for the page to the frame after its last cell is there. */
const secondsToDraw = (page: Page): Promise<number> =>
  seconds(async () => {
    await page.reload({ waitUntil: 'commit' });
    await page.evaluate(`new Promise(function look(resolve) {
      if (document.querySelectorAll('.host .cell').length >= ${VMS}) resolve();
      else requestAnimationFrame(() => look(resolve));
    })`);
    await painted(page);
  });

/** The browser and the cluster share the machine's cores. */
export const dashboard = (): Promise<void> =>
  withCluster(HOSTS, async (billet) => {
    await billet.ok('-n', '--json', 'deploy', billet.write(shop(VMS)));
    const { api, token } = await billet.json<{ api: string; token: string }>('token');
    const browser = await launchBrowser();
    try {
      const page = await browser.newPage({ viewport: { width: 1920, height: 1080 } });
      await signIn(page, api, token);
      await page.locator('.host').first().focus();
      const drawn = await medianOf(5, () => secondsToDraw(page));

      await page.locator('.host').first().focus();
      const rollout = billet.start('-n', '--json', 'deploy', billet.write(shop(VMS, '2', '1%')));
      const [answers, looks] = [[] as number[], new Set<string | null>()];
      const rolling = await seconds(async () => {
        for (let turn = 0; rollout.child.exitCode === null; turn++) {
          answers.push(
            await seconds(() => page.keyboard.press(turn % 2 ? 'ArrowLeft' : 'ArrowRight').then(() => painted(page))),
          );
          looks.add(
            await page.evaluate<string>(
              "document.querySelector('.legend').textContent + document.querySelector('.zones h2').textContent",
            ),
          );
          await page.waitForTimeout(200);
        }
      });
      if ((await rollout.ended).status !== 0) throw new Error(rollout.output.stdout);
      const past = await seconds(async () => {
        await page.getByRole('slider').fill('900');
        await page.getByText('The past.').waitFor();
        await painted(page);
      });
      table(
        'The fleet view, with 1,000 hosts and 10,000 VMs',
        ['Measure', 'Result'],
        [
          ['Seconds to load and draw', drawn],
          ['Milliseconds from a key to the next frame, in a rollout: median', median(answers) * 1000],
          [
            'The same: 95th percentile',
            (answers.toSorted((a, b) => a - b)[Math.floor(answers.length * 0.95)] ?? NaN) * 1000,
          ],
          ['The same: slowest', Math.max(...answers) * 1000],
          ['Seconds between changes on the page, in that rollout', rolling / looks.size],
          ['Seconds to draw a moment of that rollout, rebuilt from events', past],
        ],
      );
    } finally {
      await browser.close();
    }
  });
