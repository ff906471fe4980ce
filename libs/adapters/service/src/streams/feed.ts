import { type Bus, PART_BYTES } from '@billet/bus';
import { eventSubject } from '@billet/contracts';
import type { Appended } from '@billet/event-store';

/**
 * Publishes stored events for followers. It never waits: a follower that sees a gap in versions asks for what it
 * missed.
 */
export function publishFeed(
  { connection }: Bus,
  stream: string,
  deployment: string | null,
  { version, json }: Appended,
): void {
  const sizes = json.map((event) => Buffer.byteLength(event) + 1);
  for (let first = 0, end = 0; first < json.length && !connection.isClosed(); first = end) {
    let bytes = 0;
    do bytes += sizes[end++] ?? 0;
    while (bytes + (sizes[end] ?? Infinity) <= PART_BYTES);
    if (bytes > PART_BYTES) continue;
    const events = json.slice(first, end).join(',');
    connection.publish(
      eventSubject(deployment),
      `{"stream":${JSON.stringify(stream)},"version":${version + first},"events":[${events}]}`,
    );
  }
}
