import { hostIn } from './cluster';

it.each([
  ['10.0.0.1', '10.0.0.1'],
  ['mon-1.example.com:6789', 'mon-1.example.com'],
  ['[v2:10.0.0.1:3300/0', '10.0.0.1'],
  ['v1:10.0.0.1:6789/0]', '10.0.0.1'],
  ['10.0.0.2:0/3710147553', '10.0.0.2'],
  ['[v2:[fd00::1]:3300', 'fd00::1'],
  ['[fd00::1]:0/0', 'fd00::1'],
  ['fd00::1', 'fd00::1'],
])('finds the host in the peer %s', (peer, host) => expect(hostIn(peer)).toBe(host));
