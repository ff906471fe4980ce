export { HaProxy, type HaProxyOptions } from './haproxy';
