import { lossWarning, type Outcome } from './losses';
import { describeMisfit, describeWhatStays } from '@billet/narration';
import pLimit from 'p-limit';
import {
  type Failure,
  type FleetCopy,
  isShortage,
  LIMITS,
  type Plan,
  type Query,
  type Reply,
  type Sources,
  zonesNamedBy,
} from '@billet/contracts';
import { type Deployment, deploymentModel, deploymentOf, type PreparedCommand } from '@billet/deployment';
import { type ReplayStore, StreamReader } from '@billet/event-store';
import { copyOfFleet, emptyFleet, FLEET_MODEL } from '@billet/fleet';
import { loadDocument, type Manifest, manifestDiff, readManifest, storedDiff } from '@billet/manifest';
import {
  confirmationOf,
  deploymentsConcerned,
  type Forecast,
  forecast,
  forecastFleet,
  refusalIfStale,
  type Rehearse,
  remediesFor,
} from '@billet/rehearsal';
import type { RecentStates } from '@billet/workers';
import { specText } from '../spec-text';

/* Rehearses commands on states that are read from the store, so that the thread which decides copies nothing. */

/** A plan comes back as JSON, which the conductor passes on as it is. */
export interface RehearsalJobs {
  planDeploy(input: {
    prepared: PreparedCommand;
    manifest: Manifest;
    sources: Sources;
    reattach: boolean;
  }): Promise<Uint8Array>;
  planChange(input: { prepared: PreparedCommand; manifest?: Manifest }): Promise<Uint8Array>;
  planOnFleet(command: Query<'fleetPlan'>['command']): Promise<Uint8Array>;
  /** How a command would end, and whether it now does more than was confirmed. */
  foresee(input: {
    prepared: PreparedCommand;
    confirmation?: string;
  }): Promise<Pick<Forecast, 'outcome' | 'failure' | 'revision'> & { stale: Failure | null }>;
  readManifest(input: { sources: Sources; catalog: Reply<'catalog'> }): Promise<Manifest>;
}

const NOTHING_TO_REATTACH = 'There is nothing to reattach: no instance that needs a disk has an orphan to take back.';

type Remedied = Forecast & Pick<Plan, 'remedies' | 'remedies_together' | 'loss_warning'>;

function planOf(made: Remedied, words: Pick<Plan, 'diff' | 'notes' | 'warnings'>): Plan {
  const { failure } = made;
  const verdict = { fits: failure === null, error: failure && describeMisfit(failure, made) };
  const shown = { ...made, manifests: undefined, spec: undefined };
  const plan = { ...shown, ...verdict, ...words, confirmation: confirmationOf(made) };
  return { ...plan, notes: [...plan.notes, ...describeWhatStays(plan)] };
}

function hostsOf(command: Query<'fleetPlan'>['command'], { hosts }: FleetCopy): string[] {
  if (command.type !== 'drain') return command.type === 'forget-host' ? [command.host] : [];
  const zones = zonesNamedBy(command);
  return [...command.hosts, ...hosts.flatMap(({ facts }) => (zones.has(facts.az) ? facts.name : []))];
}

const asJson = (plan: object): Uint8Array => new TextEncoder().encode(JSON.stringify(plan));

export function rehearsalJobs(store: ReplayStore, recent: RecentStates): RehearsalJobs {
  const stateOf = (name: string): Promise<Deployment> =>
    new StreamReader(store, deploymentModel(name)).loadAt(Infinity);
  const statesOf = (names: Iterable<string>): Promise<Deployment[]> => pLimit(16).map(names, stateOf);
  const fleetCopy = async (): Promise<FleetCopy> => copyOfFleet(await recent.current(FLEET_MODEL));

  async function statesFor(
    prepared: PreparedCommand,
  ): Promise<{ state: Deployment; fleet: FleetCopy; neighbours: Deployment[] }> {
    const name = deploymentOf(prepared);
    const state = await stateOf(name);
    const fleet = await fleetCopy();
    return {
      state,
      fleet,
      neighbours: await statesOf([...deploymentsConcerned(fleet)].filter((other) => other !== name)),
    };
  }

  async function rehearse(prepared: PreparedCommand): Promise<{ made: Forecast; before: FleetCopy; after: Outcome }> {
    const { state, fleet: before, neighbours } = await statesFor(prepared);
    let fleet = emptyFleet();
    const made = forecast(state, before, prepared, Date.now(), neighbours, (ended) => (fleet = ended));
    return { made, before, after: { fleet, states: [state, ...neighbours] } };
  }

  async function rehearseAndWarn(prepared: PreparedCommand): Promise<Forecast & Pick<Plan, 'loss_warning'>> {
    const { made, before, after } = await rehearse(prepared);
    return made.failure ? made : { ...made, loss_warning: await lossWarning(recent, before, after) };
  }

  async function rehearseWithRemedies(prepared: PreparedCommand): Promise<Remedied> {
    const made = await rehearseAndWarn(prepared);
    if (!isShortage(made.failure)) return { ...made, remedies: [], remedies_together: [] };
    const { state, fleet, neighbours } = await statesFor(prepared);
    const giveUpAt = Date.now() + LIMITS.remedySearchMs;
    const again: Rehearse = (request) =>
      Promise.resolve(
        Date.now() > giveUpAt
          ? null
          : forecast(structuredClone(state), request.fleet, request.command, Date.now(), structuredClone(neighbours)),
      );
    return { ...made, ...(await remediesFor(state, { command: prepared, fleet }, made, again)) };
  }

  return {
    async planDeploy({ prepared, manifest, sources, reattach }) {
      const made = await rehearseWithRemedies(prepared);
      const { before } = made.manifests;
      const diff = before === manifest.hash ? [] : manifestDiff(await specText(store, before), loadDocument(sources));
      const hasNoEffect = reattach && made.outcome === 'done' && made.attached_disks.length === 0;
      const notes = [...manifest.notes, ...(hasNoEffect ? [NOTHING_TO_REATTACH] : [])];
      if (prepared.handsTo)
        notes.push(`It will belong to team ${prepared.handsTo}, with its disks, snapshots and history.`);
      return asJson(planOf(made, { diff, notes, warnings: manifest.warnings }));
    },

    async planChange({ prepared, manifest }) {
      const made = await rehearseWithRemedies(prepared);
      const { before, after } = made.manifests;
      // A deletion has no diff, which would be the whole manifest.
      const diff =
        after === null || before === after
          ? []
          : storedDiff(await specText(store, before), manifest?.texts.get(after) ?? (await specText(store, after)));
      return asJson(planOf(made, { diff, notes: [], warnings: [] }));
    },

    async planOnFleet(command) {
      const fleet = await fleetCopy();
      const states = await statesOf(deploymentsConcerned(fleet, hostsOf(command, fleet)));
      return asJson(forecastFleet(states, fleet, command, Date.now()));
    },

    async foresee({ prepared, confirmation }) {
      const { made } = await rehearse(prepared);
      const { outcome, failure, revision } = made;
      return {
        outcome,
        failure,
        revision,
        stale: confirmation === undefined ? null : refusalIfStale(confirmation, made),
      };
    },

    readManifest: ({ sources, catalog }) => Promise.resolve(readManifest(loadDocument(sources), catalog)),
  };
}
