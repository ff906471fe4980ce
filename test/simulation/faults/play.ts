import { hashOf, messageOf, type Notice } from '@billet/contracts';
import { deploymentView, instanceViews } from '@billet/deployment';
import { brokenPromises, brokenSoFar } from '../../checker';
import { OrderShadow } from '../../support/order-shadow';
import { SimulatedBalancer } from '../../support/simulated-balancer';
import { World } from '../../support/world';
import { Commands } from './commands';
import { Faults, isFault } from './faults';
import { type Effect, pairsBetween } from './operations';
import type { Scenario } from './scenario';
import { configOf, DEPLOYMENTS, FLEET } from './site';

const LONGEST_DELAY_MS = 1500;
/** What a conductor sends when it wakes from a pause between its append and its publish. */
const PAUSED_MS = 20_000;
/** A crash can be missed until the next whole report, and that can be lost too. */
const BLIND_MS = 120_000;
const PERFECT_LAG_MS = 20;
const MINUTE = 60_000;

/** The delays of the copies of a message that arrive. */
function faultyNetwork(loss: number, chance: number) {
  const random = () => (chance = (chance * 48271) % (2 ** 31 - 1)) / 2 ** 31;
  const delay = ({ kind }: Notice) => {
    const luck = random();
    const longest =
      luck < 0.02 && (kind === 'orders' || kind === 'orderChanges' || kind === 'ask')
        ? PAUSED_MS
        : luck < 0.1
          ? LONGEST_DELAY_MS
          : 10;
    return Math.floor(random() * longest);
  };
  return (notice: Notice) => (random() < loss ? [] : random() < 0.1 ? [delay(notice), delay(notice)] : [delay(notice)]);
}

const allAre = (world: World, test: (state: string) => boolean) =>
  DEPLOYMENTS.every((name) => instanceViews(world.state(name)).every(({ state }) => test(state)));

/** Once faults stop. Most runs are whole again long before their ten minutes are up. */
async function settle(world: World) {
  world.pass(MINUTE);
  if (allAre(world, (state) => state === 'running' || state === 'stopped')) {
    // Nothing is left to happen, so it is judged as if the ten minutes were up.
    if (brokenPromises({ ...(await world.evidence()), now: world.now + 10 * MINUTE }).length === 0) return [];
  }
  world.pass(9 * MINUTE + 10_000);
  // An instance that cannot be healed is tried for ever. Judge it between two tries.
  const isResting = () => allAre(world, (state) => state !== 'starting' && state !== 'stopping');
  for (let waited = 0; waited < MINUTE && !isResting(); waited += 1000) world.pass(1000);
  return brokenPromises(await world.evidence());
}

/** The broken promises, the pairs of operations that overlapped, and a digest of all that was done. */
export async function play({ steps, loss, chance, leaveDead, leavePaused }: Scenario) {
  let faulty: ReturnType<typeof faultyNetwork> | null = null;
  let isCutOff: (node: string) => boolean = () => false;
  const blindMs = loss === undefined ? PERFECT_LAG_MS : loss > 0 ? BLIND_MS : 2 * LONGEST_DELAY_MS;
  const shadow = new OrderShadow();
  const world: World = await World.with(FLEET, configOf({}), {
    network: (notice) => {
      shadow.take(notice, (name) => world.state(name));
      return faulty?.(notice) ?? [1];
    },
    isCutOff: (node) => isCutOff(node),
    blindMs,
  });
  const faults = new Faults(world);
  const commands = new Commands(world, faults);
  isCutOff = (node) => faults.isPartitioned(node);
  const pairs: string[] = [];
  /** When each step was taken. */
  const times: number[] = [];

  const run = async () => {
    new SimulatedBalancer(world);
    if (loss !== undefined) faulty = faultyNetwork(loss, chance);
    let ongoing: Effect[] = [];
    for (const { thenMs = 1, ...step } of steps) {
      times.push(world.now);
      ongoing = ongoing.filter((one) => one.lasts());
      const effect = isFault(step) ? faults.cause(step) : commands.give(step);
      if (effect) {
        pairs.push(...pairsBetween(ongoing, effect));
        ongoing.push(effect);
      }
      world.pass(thenMs);
    }
    const early = brokenSoFar(await world.evidence());
    if (early.length > 0) return early;
    faulty = null;
    faults.end(leaveDead);
    for (const name of leavePaused ? [] : DEPLOYMENTS)
      if (deploymentView(world.storedState(name)).rollout === 'paused') commands.give({ step: 'resume', name });
    return settle(world);
  };
  const broken = await run().catch((error: unknown) => [`it threw: ${messageOf(error)}`]);
  const digest = () => hashOf([world.entries, world.fleetEvents, [...world.deploymentEvents]]);
  return { world, broken, pairs, times, digest };
}
