// The project's own lint rules, less those that need types. Those take twenty seconds to load, and say nothing of imports.
import ts from 'typescript-eslint';
import config from '../../eslint.config.mjs';

export default [...config, ts.configs.disableTypeChecked];
