import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { chromium } from 'playwright-core';
import { packageFile } from '../../../src/platform/files/package-root.ts';
import { findProgram } from '../../bed/system-packages.mjs';

export const browserProgram =
  process.env.TEST_CHROMIUM || ['chromium', 'chromium-browser', 'google-chrome'].map(findProgram).find(Boolean);

export function launchBrowser() {
  // No name but loopback's resolves, so neither the page nor the browser can reach anything else.
  const args = ['--disable-gpu', '--disable-quic', '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'];
  return chromium.launch({ executablePath: browserProgram, args });
}

/** Runs `tmux-claude dashboard` until `stop`. */
export async function startDashboard(world, args = ['--port', '0', '--no-open'], env = {}) {
  const running = world.cli(['dashboard', ...args], { env });
  const ended = running.then(({ stderr }) => Promise.reject(new Error(`The dashboard ended: ${stderr}`)));
  const [url] = await Promise.race([once(createInterface({ input: running.stdout }), 'line'), ended]);
  const { origin, port, hash } = new URL(url);
  const token = hash.replace('#token=', '');
  return {
    ...{ url, origin, port, token, pid: running.pid },
    fetch: (path, init = {}) => fetch(origin + path, { headers: { authorization: `Bearer ${token}` }, ...init }),
    stop() {
      running.kill('SIGTERM');
      return running;
    },
  };
}

/** A tab on the dashboard. `complaints` gathers its errors, which include whatever its security policy blocks. */
export async function openPage(browser, url, options = {}) {
  const page = await browser.newPage({ viewport: { width: 1440, height: 900 }, ...options });
  page.setDefaultTimeout(60_000);
  const complaints = [];
  page.on('pageerror', (error) => complaints.push(error.message));
  page.on('console', (message) => {
    if (message.type() === 'error' && !message.text().startsWith('Failed to load')) complaints.push(message.text());
  });
  await page.goto(url);
  return Object.assign(page, {
    complaints,
    go: (route) => page.evaluate((hash) => location.assign(hash), `#/${route}`),
    push: (name, within = page) => within.getByRole('button', { name, exact: true }).click(),
    /** Presses a button, and the one of the same name in the question that follows. */
    async confirm(name, verb = name) {
      await page.push(name);
      await page.push(verb, page.getByRole('dialog'));
    },
    async shows(text, within = page) {
      const explain = async () =>
        Promise.reject(new Error(`The page never showed ${text}:\n${await page.innerText('body')}`));
      await within.getByText(text).first().waitFor().catch(explain);
    },
    row: (id) => page.getByRole('row').filter({ has: page.getByRole('link', { name: id, exact: true }) }),
  });
}

/** What axe finds serious or critical. */
export async function seriousFindings(page) {
  if (!(await page.evaluate(() => 'axe' in window)))
    await page.evaluate(readFileSync(packageFile('node_modules', 'axe-core', 'axe.min.js'), 'utf8'));
  const { violations } = await page.evaluate(() => axe.run({ resultTypes: ['violations'], preload: false }));
  return violations
    .filter(({ impact }) => impact === 'serious' || impact === 'critical')
    .flatMap(({ id, nodes }) => nodes.map(({ html, failureSummary }) => `${id}: ${html} ${failureSummary}`));
}
