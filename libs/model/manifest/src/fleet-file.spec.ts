import { loadDocument, readFleetFile } from './index';

const read = (host: string, image: string) =>
  readFleetFile(
    loadDocument({
      file: {
        name: 'fleet.yml',
        text: `hosts: [{name: a, az: z1, cpu: 1, ram: 1, disk: 1, ${host}}]\nimages: [{os: app, version: "1", ${image}}]`,
      },
    }),
  );

it('reads a host that hangs, and an image that answers on some ports and paths only', () => {
  expect(read('hangs_on: start', 'guest: signals-once, ports: 8080, http_paths: [/, /health]')).toMatchObject({
    hosts: [{ hangsOn: 'start' }],
    images: [{ guest: { behaviour: 'signals-once', ports: [8080], paths: ['/', '/health'] } }],
  });
});

it.each([
  ['hangs_on: stop', '', 'hangs_on must be one of create, start'],
  ['', 'ports: [70000]', 'from 1 to 65,535'],
  ['', 'http_paths: health', 'a path that starts with /'],
])('refuses %s%s', (host, image, words) => {
  expect(() => read(host, image)).toThrow(words);
});
