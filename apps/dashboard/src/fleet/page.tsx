import { counted, firstFew, type HostView } from '@billet/contracts';
import type { VNode } from 'preact';
import { useMemo, useRef } from 'preact/hooks';
import { choose, numberIn, useChoices } from '../location';
import { Empty, Fault, Shown } from '../parts/states';
import { MatchTable, useMatches } from '../search';
import { inOrder, localTime } from '../words';
import { type Colouring, COLOURINGS, vmsByHost } from './colouring';
import { troubleOf } from './host-card';
import { HostPanel } from './host-panel';
import { Legend } from './legend';
import { type ShownMap, useFleetMap } from './live-map';
import { FleetMapView } from './map';
import { TimeSlider } from './time-slider';

function Fleet({ map }: { map: ShownMap }): VNode {
  const { at } = map;
  const { by: colouring, find: sought, host: chosen } = useChoices('by', 'find', 'host');
  const by = Object.hasOwn(COLOURINGS, colouring) ? (colouring as Colouring) : 'health';
  const matches =
    useMatches(sought, at).data?.filter(({ kind }) => kind === 'instance' || kind === 'disk' || kind === 'host') ?? [];
  const exact = matches.filter((match) => match.exact && match.kind !== 'host');
  const found = exact.length > 0 ? exact : matches;
  const holders = new Set(found.map(({ host }) => host));
  const vms = useMemo(() => vmsByHost(map), [map]);
  const word = sought.trim().toLowerCase();
  const has = (text: string | null): boolean => text?.toLowerCase().includes(word) ?? false;
  const ordered = useMemo(() => map.hosts.toSorted((a, b) => inOrder(a.name, b.name)), [map]);
  const showsWord = (host: HostView): boolean =>
    has(host.name) ||
    has(troubleOf(host)) ||
    (vms.get(host.name) ?? []).some((vm) => has(`${vm.deployment}/${vm.instance} ${vm.state} ${vm.image}`));
  const hosts = ordered.filter((host) => holders.has(host.name) || (exact.length === 0 && showsWord(host)));
  const open = map.hosts.find(({ name }) => name === chosen);
  const silent = map.hosts.filter(({ alarm }) => alarm);
  return (
    <>
      {at !== null && (
        <p class="banner past" role="status">
          <b>The past.</b> This is the fleet as it was at {localTime(at)}.
        </p>
      )}
      {silent.length > 0 && (
        <p class="banner bad">
          {counted(silent.length, 'host')} silent: {firstFew(silent.map(({ name }) => name))}.
        </p>
      )}
      <div class="row">
        <fieldset>
          <legend>Colour by</legend>
          {(Object.keys(COLOURINGS) as Colouring[]).map((one) => (
            <label key={one}>
              <input type="radio" name="colouring" checked={one === by} onChange={() => choose({ by: one })} /> {one}
            </label>
          ))}
        </fieldset>
        <input
          type="search"
          aria-label="Find hosts"
          placeholder="Find by name, id, address, state or image"
          maxLength={300}
          value={sought}
          onInput={({ currentTarget }) => choose({ find: currentTarget.value })}
        />
        <Legend by={by} vms={hosts.flatMap(({ name }) => vms.get(name) ?? [])} />
      </div>
      <MatchTable matches={found.filter(({ kind }) => kind !== 'host')} step={5} />
      <div class="beside">
        {hosts.length > 0 ? (
          <FleetMapView hosts={hosts} vms={vms} by={by} chosen={chosen} onChoose={(host) => choose({ host })} />
        ) : (
          <Empty>
            {map.hosts.length > 0
              ? 'No host matches.'
              : at === null
                ? 'No host has joined yet. Start a compute-agent on one.'
                : 'No host had joined by then.'}
          </Empty>
        )}
        {open && (
          <HostPanel
            key={open.name}
            host={open}
            vms={vms.get(open.name) ?? []}
            inThePast={at !== null}
            onClose={() => choose({ host: null })}
          />
        )}
      </div>
    </>
  );
}

export function FleetPage(): VNode {
  const picked = numberIn(useChoices('at').at);
  const skew = useRef(0);
  const now = Date.now() + skew.current;
  const isFuture = picked !== null && picked > now;
  const at = isFuture ? null : picked;
  const live = useFleetMap(at);
  const { data } = live;
  skew.current = data?.skew ?? 0;
  return (
    <>
      <header class="title">
        <h1>Fleet</h1>
        {data && <TimeSlider since={data.since} now={now} at={at} onMove={(time) => choose({ at: time })} />}
      </header>
      {isFuture && <Fault text={`${localTime(picked)} is in the future. This is the fleet as it is now.`} />}
      <div aria-busy={data && data.at !== at}>
        <Shown live={live}>{(map) => <Fleet map={map} />}</Shown>
      </div>
    </>
  );
}
