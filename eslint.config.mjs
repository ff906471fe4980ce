import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import js from '@eslint/js';
import nx from '@nx/eslint-plugin';
import { defineConfig } from 'eslint/config';
import ts from 'typescript-eslint';

const PURE_PACKAGES = ['zod', 'yaml', 'ipaddr.js', 'ms', 'tinyqueue', 'fastest-levenshtein', 'safe-stable-stringify'];

const boundaries = {
  depConstraints: [
    { sourceTag: 'pure', onlyDependOnLibsWithTags: ['pure'] },
    { sourceTag: 'port', onlyDependOnLibsWithTags: ['pure', 'port'] },
    { sourceTag: 'shell', onlyDependOnLibsWithTags: ['pure', 'port'] },
    { sourceTag: 'service', onlyDependOnLibsWithTags: ['pure', 'port', 'shell'] },
    { sourceTag: 'browser', onlyDependOnLibsWithTags: ['pure'] },
    // The one project that may compose the services.
    { sourceTag: 'launcher', onlyDependOnLibsWithTags: ['pure', 'port', 'shell', 'service'] },
    { sourceTag: 'cli', onlyDependOnLibsWithTags: ['pure', 'port', 'launcher'] },
  ],
  // These are loaded late for a quick start, not to keep them out of a bundle.
  checkDynamicDependenciesExceptions: ['@billet/*'],
};

const filesTagged = (...tags) =>
  ['apps', 'libs/model', 'libs/core', 'libs/adapters']
    .flatMap((folder) => readdirSync(join(import.meta.dirname, folder)).map((name) => `${folder}/${name}`))
    .filter((project) =>
      tags.includes(JSON.parse(readFileSync(join(import.meta.dirname, project, 'project.json'), 'utf8')).tags[0]),
    )
    .map((project) => `${project}/**/*.{ts,tsx}`);

/** Every package but these and the workspace's own. */
const allBut = (packages) => ({ regex: `^(?![.]|@billet/|(${packages.join('|')})(/|$))` });

/** The checker runs none of the product's code, or it would share its mistakes. `outside` leads out of its folder. */
const independent = (outside) => ({
  '@typescript-eslint/no-restricted-imports': [
    'error',
    {
      paths: [{ name: '@billet/contracts', allowTypeImports: true }],
      patterns: [{ regex: `^(@billet/(?!contracts$)|${outside.replaceAll('.', '[.]')})` }],
    },
  ],
});

/** These walk every type to its depth, and take half of the linter's time. `npm run test:all` has them. */
const SLOW_RULES = [
  'no-deprecated',
  'no-generated-empty-object-type',
  'no-unsafe-class-instance-assignment',
  'no-unsafe-enum-assignment',
];
const withoutSlowRules = {
  linterOptions: { reportUnusedDisableDirectives: 'off' },
  rules: Object.fromEntries(SLOW_RULES.map((name) => [`@typescript-eslint/${name}`, 'off'])),
};

const NODE_GLOBALS = ['AbortSignal', 'Buffer', 'console', 'fetch', 'process', 'URL'];
const TESTS = ['**/*.spec.ts', 'test/{cases,checker,support,simulation,e2e,lab}/**/*.ts'];

export default defineConfig(
  { ignores: ['dist', '.nx', 'coverage'] },
  js.configs.recommended,
  {
    files: ['**/*.mjs'],
    languageOptions: { globals: Object.fromEntries(NODE_GLOBALS.map((name) => [name, 'readonly'])) },
  },
  {
    files: ['**/*.{ts,tsx}'],
    ignores: TESTS,
    extends: [ts.configs.strictTypeChecked],
    languageOptions: {
      parserOptions: {
        // One project's lint target names its own, which is much quicker to load.
        project: process.env.LINT_TSCONFIG ?? ['tsconfig.json', 'apps/dashboard/tsconfig.json'],
        tsconfigRootDir: import.meta.dirname,
      },
    },
    rules: {
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      '@typescript-eslint/no-confusing-void-expression': 'off',
      '@typescript-eslint/no-extraneous-class': ['error', { allowWithDecorator: true }],
      '@typescript-eslint/no-meaningless-void-operator': 'off',
      '@typescript-eslint/no-unused-vars': ['error', { ignoreRestSiblings: true }],
      '@typescript-eslint/restrict-template-expressions': ['error', { allowNumber: true }],
      '@typescript-eslint/switch-exhaustiveness-check': ['error', { considerDefaultExhaustiveForUnions: true }],
    },
  },
  {
    files: TESTS,
    extends: [ts.configs.recommended],
    rules: {
      'no-restricted-properties': [
        'error',
        ...['it', 'describe', 'test'].flatMap((object) =>
          ['skip', 'only', 'todo'].map((property) => ({ object, property })),
        ),
      ],
    },
  },
  // `evolve` calls no policy, or a change of policy would rewrite the past.
  {
    files: ['libs/core/deployment/src/state/*.ts'],
    ignores: TESTS,
    rules: { '@typescript-eslint/no-restricted-imports': ['error', { patterns: [{ regex: '^[.][.]/' }] }] },
  },
  { files: ['test/checker/*.ts'], rules: independent('../') },
  { files: ['test/checker/*/*.ts'], rules: independent('../../') },
  {
    files: ['{apps,libs}/**/*.{ts,tsx}'],
    ignores: TESTS,
    plugins: { '@nx': nx },
    rules: { '@nx/enforce-module-boundaries': ['error', boundaries] },
  },
  // Nx does not see the packages that this one bundles, Node's own modules, or the clock.
  {
    files: filesTagged('port', 'cli'),
    ignores: TESTS,
    rules: { 'no-restricted-imports': ['error', { patterns: ['@nestjs/*'] }] },
  },
  {
    files: filesTagged('browser'),
    ignores: TESTS,
    rules: { 'no-restricted-imports': ['error', { patterns: [allBut(['preact', 'eventsource-parser'])] }] },
  },
  {
    files: filesTagged('pure'),
    ignores: TESTS,
    rules: {
      'no-restricted-imports': [
        'error',
        {
          paths: [{ name: 'node:crypto', allowImportNames: ['createHash'] }],
          patterns: [allBut([...PURE_PACKAGES, 'node:crypto'])],
        },
      ],
      'no-restricted-globals': [
        'error',
        'process',
        'fetch',
        'console',
        'setTimeout',
        'setInterval',
        'setImmediate',
        'performance',
        'crypto',
      ],
      'no-restricted-properties': [
        'error',
        { object: 'Date', property: 'now' },
        { object: 'Math', property: 'random' },
      ],
    },
  },
  process.env.ALL_TESTS === '1' ? {} : withoutSlowRules,
);
