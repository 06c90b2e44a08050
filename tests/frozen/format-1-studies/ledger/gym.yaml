name: A frozen study
house: [persistence]
series:
  margin: {alpha: 1/5, keys: [place]}
  level: {alpha: 1/5, keys: [place]}
