import { connectionOptions } from './address';

it("tries this machine's own server first, and spreads its tries over the others", () => {
  const url = 'tls://a.invalid:4222,tls://127.0.0.1:4222,tls://b.invalid:4222';
  const orders = Array.from({ length: 60 }, () => String(connectionOptions({ url }, 'test', 'service').servers));
  expect(new Set(orders.map((one) => one.replace(/tls:..|:4222/g, '')))).toEqual(
    new Set(['127.0.0.1,a.invalid,b.invalid', '127.0.0.1,b.invalid,a.invalid']),
  );
});
