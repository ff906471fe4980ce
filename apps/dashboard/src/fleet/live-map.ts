import type { HostView, Placements } from '@billet/contracts';
import type { FleetMap } from '@billet/routes';
import { useContext } from 'preact/hooks';
import { path, request, withQuery } from '../api';
import { type Changes, ChangesContext, EVERYTHING, NOTHING } from '../changes';
import { type Live, useLive } from '../live';

/** With more deployments changed, one request for all is cheaper. */
const FEW = 5;
const DEPLOYMENTS = 'deployment/';

export interface ShownMap extends FleetMap {
  /** The time that the map shows. Null means now. */
  readonly at: number | null;
  /** How far the server's clock is ahead of the browser's. */
  readonly skew: number;
  /** The versions that the map is at least as new as. */
  readonly asOf: Changes;
}

async function whole(at: number | null, asOf: Changes): Promise<ShownMap> {
  const map = await request<FleetMap>(withQuery('/fleet', { at }));
  return { ...map, at, asOf, skew: map.now - Date.now() };
}

async function caughtUp(last: ShownMap, asOf: Changes): Promise<ShownMap> {
  const moved = [...asOf.heads].flatMap(([stream, head]) => (last.asOf.heads.get(stream) === head ? [] : stream));
  const names = moved.flatMap((stream) => (stream.startsWith(DEPLOYMENTS) ? stream.slice(DEPLOYMENTS.length) : []));
  if (asOf.connection !== last.asOf.connection || names.length > FEW) return whole(null, asOf);
  const [hosts, ...changed] = await Promise.all([
    moved.includes('fleet') ? request<HostView[]>('/hosts?limit=100000') : last.hosts,
    ...names.map((name) => request<Placements[]>(path`/deployments/${name}/placements`)),
  ]);
  const byName = new Map([...last.deployments, ...changed.flat()].map((one) => [one.deployment, one]));
  return { ...last, asOf, hosts, deployments: [...byName.values()] };
}

/** The fleet map. After the first load, it fetches only the parts whose streams have grown. */
export function useFleetMap(at: number | null): Live<ShownMap> {
  const changes = useContext(ChangesContext);
  return useLive<ShownMap>(withQuery('/fleet', { at }), at === null ? EVERYTHING : NOTHING, (last) =>
    last && at === null ? caughtUp(last, changes) : whole(at, changes),
  );
}
