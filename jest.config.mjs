const swc = {
  jsc: { parser: { syntax: 'typescript', decorators: true }, transform: { legacyDecorator: true }, target: 'es2022' },
  module: { type: 'es6' },
};

export default {
  roots: ['<rootDir>/apps', '<rootDir>/libs', '<rootDir>/test'],
  testMatch: ['**/*.spec.ts'],
  extensionsToTreatAsEsm: ['.ts'],
  transform: { '\\.ts$': ['@swc/jest', swc] },
  moduleNameMapper: {
    '^@billet/testing/(.*)$': '<rootDir>/test/support/$1.ts',
    '^@billet/(.*)$': ['<rootDir>/libs/$1/src/index.ts', '<rootDir>/apps/$1/src/index.ts'],
  },
  // Tests wait on conditions. This only ends one that hangs.
  testTimeout: 300_000,
  // Many tests spend their time waiting for other processes, so two cores carry three.
  maxWorkers: 3,
};
