name: story
witness: http://localhost/
series:
  rain: {alpha: 1/5, units: mm, vintage: latest}
