import { HOST_CASES } from '../../cases/hosts';
import { throughTheCli } from './through-the-cli';

throughTheCli(HOST_CASES);
