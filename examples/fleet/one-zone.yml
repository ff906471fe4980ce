# An ops file that keeps first.yml in one zone, for a fleet of one machine.
- {type: replace, path: /instance_groups/name=web/azs, value: [z1]}
