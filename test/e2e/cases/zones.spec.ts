import { ZONE_CASES } from '../../cases/zones';
import { throughTheCli } from './through-the-cli';

throughTheCli(ZONE_CASES);
