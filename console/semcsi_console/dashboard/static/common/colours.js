// Colour scales, from a share in [0, 1] to [red, green, blue]. All read without colour vision.

const scale = stops => share => {
  const place = Math.min(Math.max(share, 0), 1) * (stops.length - 1);
  const index = Math.min(Math.floor(place), stops.length - 2);
  const [from, to] = stops.slice(index);
  return from.map((value, channel) => Math.round(value + (to[channel] - value) * (place - index)));
};

// Viridis. Yellow is the best or the strongest wherever it is used.
export const quality = scale([[68, 1, 84], [59, 82, 139], [33, 145, 140], [94, 201, 98], [253, 231, 37]]);

// For a model's own scores, which must not be taken for powers.
export const confidence = scale([[247, 251, 255], [107, 174, 214], [8, 48, 107]]);

// For directions, where neither end is better.
export const direction = scale([[8, 48, 107], [66, 146, 198], [150, 150, 150], [241, 105, 19], [127, 39, 4]]);
