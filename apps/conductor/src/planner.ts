import { randomUUID } from 'node:crypto';
import { setImmediate } from 'node:timers/promises';
import { type Bus, retryUnanswered } from '@billet/bus';
import {
  type Accepted,
  type ChangeCommand,
  type FleetCopy,
  type FleetPlan,
  hashOf,
  isShortage,
  LIMITS,
  type Plan,
  type Query,
  zonesNamedBy,
} from '@billet/contracts';
import { type Deployment, deploymentOf, emptyDeployment, type PreparedCommand } from '@billet/deployment';
import { loadDocument, manifestDiff, storedDiff } from '@billet/manifest';
import { describeMisfit, describeWhatStays } from '@billet/narration';
import {
  confirmationOf,
  deploymentsConcerned,
  type Forecast,
  forecast,
  forecastFleet,
  type Rehearse,
  remediesFor,
} from '@billet/rehearsal';
import { BUS } from '@billet/service';
import { Inject, Injectable } from '@nestjs/common';
import { Deployments } from './deployments';
import { CommandPreparer, PATIENCE_MS } from './command-preparer';

const NOTHING_TO_REATTACH = 'There is nothing to reattach: no instance that needs a disk has an orphan to take back.';

export const headOfPlan = (): Accepted => ({
  id: `plan-${randomUUID()}`,
  actor: 'plan',
  digest: hashOf('plan'),
  description: 'plan',
});

type Remedied = Forecast & Pick<Plan, 'remedies' | 'remedies_together'>;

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

/** Rehearses commands on a copy of the state. It changes nothing. */
@Injectable()
export class Planner {
  constructor(
    @Inject(BUS) private readonly bus: Bus,
    @Inject(Deployments) private readonly deployments: Deployments,
    @Inject(CommandPreparer) private readonly preparer: CommandPreparer,
  ) {}

  async rehearse(prepared: PreparedCommand): Promise<Forecast> {
    const { state, fleet, neighbours } = await this.copiesFor(prepared);
    return forecast(state, fleet, prepared, Date.now(), neighbours);
  }

  async planDeploy({ manifest: sources, ...flags }: Query<'plan'>): Promise<Plan> {
    const document = loadDocument(sources);
    const { prepared, manifest } = await this.preparer.deploy(document, { ...flags, ifRevision: null }, headOfPlan());
    const made = await this.rehearseWithRemedies(prepared);
    const { before } = made.manifests;
    const diff = before === manifest.hash ? [] : manifestDiff(await this.preparer.textOf(before), document);
    const hasNoEffect = flags.reattach && made.outcome === 'done' && made.attached_disks.length === 0;
    const notes = hasNoEffect ? [...manifest.notes, NOTHING_TO_REATTACH] : manifest.notes;
    return planOf(made, { diff, notes, warnings: manifest.warnings });
  }

  async planChange(command: ChangeCommand): Promise<Plan> {
    const { prepared, manifest } = await this.preparer.prepare(command, headOfPlan());
    const made = await this.rehearseWithRemedies(prepared);
    const { before, after } = made.manifests;
    // A deletion has no diff, which would be the whole manifest.
    const diff = after === null ? [] : await this.diffOf(before, after, manifest?.texts);
    return planOf(made, { diff, notes: [], warnings: [] });
  }

  async planOnFleet(command: Query<'fleetPlan'>['command']): Promise<FleetPlan> {
    const fleet = await this.fleetCopy();
    const states = await this.copiesOf([...deploymentsConcerned(fleet, hostsOf(command, fleet))]);
    return forecastFleet(states, fleet, command, Date.now());
  }

  private async rehearseWithRemedies(prepared: PreparedCommand): Promise<Remedied> {
    const made = await this.rehearse(prepared);
    if (!isShortage(made.failure)) return { ...made, remedies: [], remedies_together: [] };
    const { state, fleet, neighbours } = await this.copiesFor(prepared);
    const giveUpAt = Date.now() + LIMITS.remedySearchMs;
    const rehearse: Rehearse = async (request) => {
      // Yields between rehearsals, so that the deployments which this replica leads are not held up.
      await setImmediate();
      if (Date.now() > giveUpAt) return null;
      return forecast(structuredClone(state), request.fleet, request.command, Date.now(), structuredClone(neighbours));
    };
    return { ...made, ...(await remediesFor(state, { command: prepared, fleet }, made, rehearse)) };
  }

  private async copiesFor(
    prepared: PreparedCommand,
  ): Promise<{ state: Deployment; fleet: FleetCopy; neighbours: Deployment[] }> {
    const name = deploymentOf(prepared);
    const owner = await this.deployments.lookUp(name);
    const state = (await owner?.read((live) => structuredClone(live))) ?? emptyDeployment(name);
    const fleet = await this.fleetCopy();
    const neighbours = await this.copiesOf([...deploymentsConcerned(fleet)].filter((other) => other !== name));
    return { state, fleet, neighbours };
  }

  private async diffOf(
    before: string | null,
    after: string | null,
    unstored?: ReadonlyMap<string | null, string>,
  ): Promise<string[]> {
    if (before === after) return [];
    return storedDiff(await this.preparer.textOf(before), unstored?.get(after) ?? (await this.preparer.textOf(after)));
  }

  private copiesOf(names: readonly string[]): Promise<Deployment[]> {
    return Promise.all(names.map((name) => this.deployments.open(name).read((live) => structuredClone(live))));
  }

  private fleetCopy(): Promise<FleetCopy> {
    return retryUnanswered(() => this.bus.ask('fleetCopy', {}), PATIENCE_MS);
  }
}
