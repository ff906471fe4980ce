import type { FleetEvent, Reply } from '@billet/contracts';
import type { StreamReader } from '@billet/event-store';
import { choicesIn, type Fleet } from '@billet/fleet';

export type Placed = readonly { readonly vm: string; readonly at: number }[];

/** Explains each VM's placement, by replaying the fleet from the checkpoint before it. */
export async function findChoices(stream: StreamReader<Fleet, FleetEvent>, placed: Placed): Promise<Reply<'choices'>> {
  const vms = new Set(placed.map(({ vm }) => vm));
  const found: Reply<'choices'> = [];
  let fleet = stream.model.empty();
  for (const at of new Set(placed.map((one) => one.at).sort((a, b) => a - b))) {
    const replayed = (fleet = (await stream.checkpointAt(at - 1, fleet.version)) ?? fleet);
    await stream.each(
      replayed.version,
      (event) => event.at <= at && found.push(...choicesIn(replayed, event, vms)) < vms.size,
    );
    if (found.length === vms.size) break;
  }
  return found;
}
