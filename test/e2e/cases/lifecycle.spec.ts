import { LIFECYCLE_CASES } from '../../cases/lifecycle';
import { throughTheCli } from './through-the-cli';

throughTheCli(LIFECYCLE_CASES);
