import { hashOf, messageOf, type Notice } from '@billet/contracts';
import { deploymentView, instanceViews } from '@billet/deployment';
import { brokenPromises, brokenSoFar } from '../../checker';
import { cloudConfig, vmType } from '../../support/fixtures';
import { SimulatedBalancer } from '../../support/simulated-balancer';
import { World } from '../../support/world';
import { FLEET, LONGEST_PARTITION_MS, type Scenario } from './scenario';
import { take } from './steps';

const LONGEST_DELAY_MS = 1500;
/** What a conductor sends when it wakes from a pause between its append and its publish. */
const PAUSED_MS = 20_000;
/** A crash can be missed until the next whole report, and that can be lost too. */
const BLIND_MS = 120_000;
const DEPLOYMENTS = ['shop', 'blog'];
const CONFIG = cloudConfig({ vm_types: [vmType('small', 512), vmType('medium', 1536)] });

/** Once faults stop. Most are at rest long before their ten minutes are up. */
async function settle(world: World, leaveDead: boolean) {
  for (const name of DEPLOYMENTS)
    if (deploymentView(world.storedState(name)).rollout === 'paused')
      world.send(world.changeIntent({ type: 'resume' }, name));
  for (const one of world.rehearsal.hosts.values()) if (!one.agent.running && !leaveDead) one.restartAgent();
  world.pass(BLIND_MS / 2);
  if (brokenPromises(await world.evidence()).length === 0) return [];
  world.pass(600_000 - BLIND_MS / 2);
  // An instance that cannot be healed is tried for ever. Judge it between two tries.
  const resting = (name: string) =>
    instanceViews(world.state(name)).every(({ state }) => state !== 'starting' && state !== 'stopping');
  world.rehearsal.clock.runUntil(() => DEPLOYMENTS.every(resting), world.now + 60_000);
  return brokenPromises(await world.evidence());
}

/** The broken promises of the first step that has any, and a digest of all that was done. */
export async function play({ first, steps, loss, chance, partitions, leaveDead }: Scenario) {
  const random = () => (chance = (chance * 48271) % (2 ** 31 - 1)) / 2 ** 31;
  let faulty = false;
  const delay = ({ kind }: Notice) => {
    const luck = random();
    const longest =
      luck < 0.02 && (kind === 'orders' || kind === 'ask') ? PAUSED_MS : luck < 0.1 ? LONGEST_DELAY_MS : 10;
    return Math.floor(random() * longest);
  };
  const network = (notice: Notice) =>
    !faulty ? [1] : random() < loss ? [] : random() < 0.1 ? [delay(notice), delay(notice)] : [delay(notice)];
  const cutOffUntil = new Map<string, number>();
  const isCutOff = (node: string) => faulty && partitions && world.now < (cutOffUntil.get(node) ?? 0);
  const blindMs = partitions ? BLIND_MS + LONGEST_PARTITION_MS : loss > 0 ? BLIND_MS : 2 * LONGEST_DELAY_MS;
  const world: World = await World.with(FLEET, CONFIG, { network, isCutOff, blindMs });
  const run = { world, cutOffUntil, sent: [] };

  const faultsOf = async () => {
    new SimulatedBalancer(world);
    take(run, first);
    world.pass(blindMs + 2000);
    faulty = true;
    for (const [at, [next, thenMs]] of steps.entries()) {
      take(run, next);
      world.pass(thenMs);
      const broken = brokenSoFar(await world.evidence());
      if (broken.length > 0) return broken.map((fault) => `after step ${at + 1}, ${next.step}: ${fault}`);
    }
    faulty = false;
    return settle(world, leaveDead);
  };
  const faults = await faultsOf().catch((error: unknown) => [`it threw: ${messageOf(error)}`]);
  return { world, faults, digest: () => hashOf([world.entries, world.fleetEvents, [...world.deploymentEvents]]) };
}
