import { counted, firstFew, groupBy, type GroupLoss, type Loss, type WhyDown } from '@billet/contracts';
import { describeFailure } from './failures';
import { describeRemedy } from './remedies';

const STANDING = {
  'healing-off': 'Healing is off.',
  'heal-false': 'The group has heal: false.',
  'local-disk': 'The disk is on the lost host, so the instance waits for that host, or for restore-disk.',
  'needs-fence': 'It may not run twice, so it waits for forget-host. A fence command would heal it without you.',
  'only-zone': 'The group has no other zone. Add one to its azs.',
};

function describeWhyDown(why: WhyDown): string {
  if (why.kind === 'failed') return describeFailure(why.failure);
  return why.kind === 'waits' ? `It waits: ${why.detail ?? 'no reason is known'}.` : STANDING[why.kind];
}

/** One paragraph for each kind of reason. A failure is told of the first instance that has it. */
export const describeStayingDown = ({ deployment, stays_down: down }: GroupLoss): string[] =>
  Array.from(groupBy(down, ({ why }) => why.kind).values()).flatMap((some) => {
    const names = firstFew(some.map(({ instance }) => `${deployment}/${instance}`));
    return some[0] ? `${names} would stay down. ${describeWhyDown(some[0].why)}` : [];
  });

export function describeLoss({ hosts, recovers, groups, unrecoverable_hosts: all }: Loss): string {
  if (hosts.length === 0) return 'No host runs a VM.';
  const short = groups.filter(({ stays_down: down }) => down.length > 0).length;
  const outcome = recovers
    ? 'every group gets back to its count'
    : `${counted(short, 'group')} cannot get back to ${short === 1 ? 'its' : 'their'} count`;
  const worst = all ? `The worst host to lose is ${firstFew(hosts)}. ` : '';
  return `${worst}Without ${firstFew(hosts)}, ${outcome}.`;
}

/** What follows the groups: the outage, the disks with no snapshot, the other hosts, and what to add. */
export function describeAftermath({
  holds_back: holdsBack,
  disks,
  remedies,
  unrecoverable_hosts: all = [],
}: Loss): string[] {
  const unsaved = disks.filter((disk) => disk.last_snapshot === null).map(({ id, instance }) => `${id} of ${instance}`);
  return [
    holdsBack && 'So many silent hosts count as an outage. Nothing is healed until "billet healing on --force".',
    unsaved.length > 0 && `No snapshot, so the data would be lost: ${firstFew(unsaved, 20)}.`,
    all.length > 1 && `${counted(all.length, 'host')} cannot be lost: ${firstFew(all, 20)}.`,
    remedies.length > 0 && `For every instance to find room, ${remedies.map(describeRemedy).join('; and ')}.`,
  ].filter((line) => line !== false);
}

export const describeLostSpareRoom = (hosts: readonly string[]): string =>
  `After this change the fleet could not recover from losing ${hosts.length > 1 ? 'any one of ' : 'host '}${firstFew(hosts)}: its VMs would find no room elsewhere. "billet what-if" will say what to add.`;
