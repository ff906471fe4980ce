import { escapeControls } from '@billet/narration';
import { plainConsole } from './output';
import { parseTime } from './time';

const NOW = Date.UTC(2031, 4, 4, 12);

it.each([
  ['2031-05-04T11:00:00Z', NOW - 3_600_000],
  ['2031-05-04 14:00:00.250+02:00', NOW + 250],
  ['2031-05-04 09:30', new Date(2031, 4, 4, 9, 30).getTime()],
  ['2031-05-04', new Date(2031, 4, 4).getTime()],
  ['10m ago', NOW - 600_000],
  ['2 hours ago', NOW - 7_200_000],
  [String(NOW), NOW],
  [String(NOW / 1000), NOW],
])('reads the time %j', (text, time) => {
  expect(parseTime(text, NOW)).toBe(time);
});

it.each(['05/04/2031', '2031-02-30', '2031-05-04T25:00Z', '12', 'noon', '3 moons ago'])(
  'refuses the time %j',
  (text) => {
    expect(() => parseTime(text, NOW)).toThrow('is not a time');
  },
);

it('lets no control character of a guest reach the terminal', () => {
  expect(escapeControls('a\u001b]0;title\u0007\u009b\r\tb\r\n')).toBe('a\\u001b]0;title\\u0007\\u009b\\u000d\tb\n');
  expect(plainConsole('\u001b[32mok\u001b[0m\r\r\nnext')).toBe('ok\nnext');
});
