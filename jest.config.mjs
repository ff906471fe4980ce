const swc = {
  jsc: { parser: { syntax: 'typescript', decorators: true }, transform: { legacyDecorator: true }, target: 'es2022' },
  module: { type: 'es6' },
};

export default {
  roots: ['<rootDir>/apps', '<rootDir>/libs', '<rootDir>/test'],
  testMatch: ['**/*.spec.ts', ...(process.env.ALL_TESTS === '1' ? ['**/*.slow.ts'] : [])],
  extensionsToTreatAsEsm: ['.ts'],
  transform: { '\\.ts$': ['@swc/jest', swc] },
  moduleNameMapper: {
    '^@billet/testing/(.*)$': '<rootDir>/test/support/$1.ts',
    '^@billet/(.*)$': ['<rootDir>/libs/$1/src/index.ts', '<rootDir>/apps/$1/src/index.ts'],
  },
  // Tests wait on conditions. This only ends one that hangs.
  testTimeout: 600_000,
  maxWorkers: 2,
};
