import { X509Certificate } from 'node:crypto';
import { SERVER_CERTIFICATE_ENDS } from '@billet/bus';
import type { Metrics } from './metrics';

/** Adds the gauge of when certificates end: these ones, in PEM and by name, and those of the bus's servers. */
export function watchCertificates(
  metrics: Metrics,
  certificates: Readonly<Record<string, string | Buffer | undefined>>,
): void {
  const ends = (): [string, number][] => [
    ...Object.entries(certificates).flatMap(([name, pem]): [string, number][] =>
      pem === undefined ? [] : [[name, Date.parse(new X509Certificate(pem).validTo)]],
    ),
    ...Array.from(SERVER_CERTIFICATE_ENDS, ([server, end]): [string, number] => [`bus on ${server}`, end]),
  ];
  metrics.gauge('billet_certificate_expiry_timestamp_seconds', 'When a certificate ends.', ['certificate'], () =>
    ends().map(([certificate, end]) => [{ certificate }, end / 1000]),
  );
}
