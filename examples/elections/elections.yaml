series: margin
targets: races.csv
cycle: year
# These polls all lie within three weeks of their election.
grid: [1d, 7d, 14d]
geography: region
office: office
slices:
  density: {count: polls, edges: [1, 4, 11]}
  competitiveness: {margin: 0, edges: [5, 10, 20]}
  pollster_mix: {commonest: polls.method}
aggregates:
  # Of the seats that were polled, since the file holds no others.
  senate_seats: {where: {office: Senate}, above: 0}
