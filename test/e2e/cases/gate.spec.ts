import { GATE_CASES } from '../../cases/gate';
import { throughTheCli } from './through-the-cli';

throughTheCli(GATE_CASES);
