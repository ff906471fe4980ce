// Asks each URL again and again until its input ends, and then prints what came back.
import { get } from 'node:http';
import { text } from 'node:stream/consumers';
import { setTimeout } from 'node:timers/promises';

const ask = (url) =>
  new Promise((resolve, reject) =>
    get(url, { agent: false }, (response) => resolve(text(response))).on('error', reject),
  );

const answers = new Set();
let running = true;
process.stdin.on('end', () => (running = false)).resume();
await Promise.all(
  process.argv.slice(2).map(async (url) => {
    do answers.add((await ask(url).catch(String)).trim());
    while ((await setTimeout(100), running));
  }),
);
console.log(JSON.stringify([...answers].sort()));
