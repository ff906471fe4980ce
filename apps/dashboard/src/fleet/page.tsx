import { counted } from '@billet/contracts';
import type { FleetMap } from '@billet/routes';
import type { VNode } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import { useLive } from '../live';
import { Empty, Shown } from '../parts/states';
import { inOrder, localTime } from '../words';
import { type Colouring, COLOURINGS, vmsByHost } from './colouring';
import { troubleOf } from './host-card';
import { HostPanel } from './host-panel';
import { Legend } from './legend';
import { FleetMapView } from './map';
import { TimeSlider } from './time-slider';

/** `at` is the time that `map` shows, which lags behind the slider. */
function Fleet({ map, at }: { map: FleetMap; at: number | null }): VNode {
  const [by, setBy] = useState<Colouring>('health');
  const [sought, setSought] = useState('');
  const [chosen, setChosen] = useState<string | null>(null);
  const vms = useMemo(() => vmsByHost(map), [map]);
  const word = sought.trim().toLowerCase();
  const has = (text: string | null): boolean => text?.toLowerCase().includes(word) ?? false;
  const ordered = useMemo(() => map.hosts.toSorted((a, b) => inOrder(a.name, b.name)), [map]);
  const hosts = ordered.filter(
    (host) =>
      has(host.name) ||
      has(troubleOf(host)) ||
      vms.get(host.name)?.some((vm) => has(`${vm.deployment}/${vm.instance} ${vm.state} ${vm.image}`)),
  );
  const open = map.hosts.find(({ name }) => name === chosen);
  const silent = map.hosts.filter(({ state, fate }) => state === 'silent' && fate !== 'forgotten').length;
  return (
    <>
      {at !== null && (
        <p class="banner past" role="status">
          <b>The past.</b> This is the fleet as it was at {localTime(at)}.
        </p>
      )}
      {silent > 0 && <p class="banner bad">{counted(silent, 'host')} silent. Find “silent” to see which.</p>}
      <div class="row">
        <fieldset>
          <legend>Colour by</legend>
          {(Object.keys(COLOURINGS) as Colouring[]).map((one) => (
            <label key={one}>
              <input type="radio" name="colouring" checked={one === by} onChange={() => setBy(one)} /> {one}
            </label>
          ))}
        </fieldset>
        <input
          type="search"
          aria-label="Find hosts"
          placeholder="Find a host, VM, state or image"
          onInput={({ currentTarget }) => setSought(currentTarget.value)}
        />
        <Legend by={by} vms={hosts.flatMap(({ name }) => vms.get(name) ?? [])} />
      </div>
      <div class="beside">
        {hosts.length > 0 ? (
          <FleetMapView hosts={hosts} vms={vms} by={by} chosen={chosen} onChoose={setChosen} />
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
            onClose={() => setChosen(null)}
          />
        )}
      </div>
    </>
  );
}

export function FleetPage(): VNode {
  const [at, setAt] = useState<number | null>(null);
  const where = at === null ? '/fleet' : `/fleet?at=${at}`;
  const live = useLive<FleetMap>(where, at === null);
  const shown = live.of?.split('=')[1];
  return (
    <>
      <header class="title">
        <h1>Fleet</h1>
        {live.data && <TimeSlider since={live.data.since} now={live.data.now} at={at} onMove={setAt} />}
      </header>
      <div aria-busy={live.data && live.of !== where}>
        <Shown live={live}>{(map) => <Fleet map={map} at={shown === undefined ? null : Number(shown)} />}</Shown>
      </div>
    </>
  );
}
