import { DRAIN_CASES } from '../../cases/drains';
import { throughTheCli } from './through-the-cli';

throughTheCli(DRAIN_CASES);
