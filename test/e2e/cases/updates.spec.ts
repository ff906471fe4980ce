import { UPDATE_CASES } from '../../cases/updates';
import { throughTheCli } from './through-the-cli';

throughTheCli(UPDATE_CASES);
