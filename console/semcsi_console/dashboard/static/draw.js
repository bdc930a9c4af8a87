// Canvas drawing. Nothing here knows of the services or the page's state.

// Points on the viridis scale, which is ordered in lightness and so reads without colour vision.
const VIRIDIS = [[68, 1, 84], [59, 82, 139], [33, 145, 140], [94, 201, 98], [253, 231, 37]];
const BEAM_RANGE_DB = 25, PICTURE_RANGE_DB = 40;
const MARGIN = 40;

export function colour(share) {
  const place = Math.min(Math.max(share, 0), 1) * (VIRIDIS.length - 1);
  const index = Math.min(Math.floor(place), VIRIDIS.length - 2);
  const [from, to] = VIRIDIS.slice(index);
  return `rgb(${from.map((value, i) => value + (to[i] - value) * (place - index))})`;
}

// Rows of shares in [0, 1], with the first row at the bottom.
export function drawCells(canvas, rows, size = 1) {
  canvas.width = rows[0].length * size;
  canvas.height = rows.length * size;
  const pen = canvas.getContext("2d");
  rows.forEach((row, y) => row.forEach((share, x) => {
    pen.fillStyle = colour(share);
    pen.fillRect(x * size, (rows.length - 1 - y) * size, size, size);
  }));
  return pen;
}

export function drawPicture(canvas, levelsDb) {
  drawCells(canvas, levelsDb.map(row => row.map(db => 1 + db / PICTURE_RANGE_DB)));
}

// A beam's column and row, with broadside in the middle.
export function beamCell(beam, [across, up]) {
  return [(Math.floor(beam / up) + (across >> 1)) % across, (beam % up + (up >> 1)) % up];
}

// A light line over a dark one shows on any colour.
function outline(pen, trace) {
  for (const [style, width] of [["black", 9], ["white", 4]]) {
    pen.strokeStyle = style;
    pen.lineWidth = width;
    pen.beginPath();
    trace();
    pen.stroke();
  }
}

export function drawBeams(canvas, scoresDb, shape, chosen, ideal) {
  const size = 30, rows = Array.from({ length: shape[1] }, () => []);
  scoresDb.forEach((db, beam) => {
    const [x, y] = beamCell(beam, shape);
    rows[y][x] = 1 + db / BEAM_RANGE_DB;
  });
  const pen = drawCells(canvas, rows, size);
  const centre = beam => {
    const [x, y] = beamCell(beam, shape);
    return [(x + 0.5) * size, canvas.height - (y + 0.5) * size];
  };
  outline(pen, () => pen.arc(...centre(chosen), 27, 0, 2 * Math.PI));
  const [x, y] = centre(ideal);
  outline(pen, () => [-11, 11].forEach(d => { pen.moveTo(x - 11, y - d); pen.lineTo(x + 11, y + d); }));
}

// Metres to pixels, such that all of `points` fit.
export function projection(canvas, points) {
  const [xs, ys] = [0, 1].map(axis => points.map(point => point[axis]));
  const [left, bottom] = [Math.min(...xs), Math.min(...ys)];
  const scale = Math.min((canvas.width - 2 * MARGIN) / (Math.max(...xs) - left),
                         (canvas.height - 2 * MARGIN) / (Math.max(...ys) - bottom));
  return ([x, y]) => [MARGIN + (x - left) * scale, canvas.height - MARGIN - (y - bottom) * scale];
}

export function drawMap(canvas, places, shares, station, selected) {
  const pen = canvas.getContext("2d");
  pen.fillStyle = "#dde3ea";
  pen.fillRect(0, 0, canvas.width, canvas.height);
  places.forEach((place, user) => {
    pen.fillStyle = shares ? colour(shares[user]) : "#9aa7b4";
    pen.beginPath();
    pen.arc(...place, 8, 0, 2 * Math.PI);
    pen.fill();
  });
  const [x, y] = station;
  pen.setLineDash([10, 12]);
  pen.lineWidth = 3;
  pen.strokeStyle = pen.fillStyle = "#17212b";
  pen.stroke(new Path2D(`M${station} L${places[selected]}`));
  pen.setLineDash([]);
  pen.fill(new Path2D(`M${x},${y - 30} l24,48 h-48 z`));
  pen.font = "bold 36px system-ui, sans-serif";
  pen.textAlign = "center";
  pen.fillText("gNB", x, y + 58);
  outline(pen, () => pen.arc(...places[selected], 22, 0, 2 * Math.PI));
}
