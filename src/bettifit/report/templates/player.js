// Plays the movies side by side. report/player.py packs them.
(() => {
  const { frames, field, bar, source, movies } = JSON.parse(document.getElementById("movies").textContent);
  const [button, slider, label] = ["play", "frame", "frame-label"].map((id) => document.getElementById(id));
  const longSide = 760;
  const zoom = longSide / Math.max(...field);

  document.querySelectorAll("canvas").forEach((canvas, index) => {
    const movie = movies[index];
    const bytes = Uint8Array.from(atob(movie.points), (letter) => letter.charCodeAt(0));
    [canvas.width, canvas.height] = field.map((side) => Math.max(side * zoom, 40));
    Object.assign(movie, { points: new Int16Array(bytes.buffer), pen: canvas.getContext("2d") });
  });

  function draw({ pen, points, starts, types, colours }, frame) {
    const { width, height } = pen.canvas;
    const [first, end] = [starts[frame], starts[frame + 1]];
    const radius = Math.max(1.5, Math.min(4.5, 80 / Math.sqrt(end - first)));
    const paths = colours.map((colour) => ({ colour, heads: new Path2D(), tails: new Path2D() }));
    for (let row = first; row < end; row++) {
      const [x, y, tailX, tailY] = Array.from(points.subarray(4 * row, 4 * row + 4), (v) => v * zoom);
      const { heads, tails } = paths[types[row] ?? 0];
      tails.moveTo(tailX, tailY);
      tails.lineTo(x, y);
      heads.moveTo(x + radius, y);
      heads.arc(x, y, radius, 0, 2 * Math.PI);
    }
    pen.clearRect(0, 0, width, height);
    for (const { colour, heads, tails } of paths) {
      Object.assign(pen, { fillStyle: colour, strokeStyle: colour + "80", lineWidth: radius / 1.5 });
      pen.stroke(tails);
      pen.fill(heads);
    }
    if (source) {
      const [x, y, reach] = source.map((value) => value * zoom);
      const [cross, ring] = [new Path2D(`M${x - 14} ${y}h28M${x} ${y - 14}v28`), new Path2D()];
      ring.arc(x, y, reach, 0, 2 * Math.PI);
      Object.assign(pen, { strokeStyle: "#b2182b", lineWidth: 5 }).stroke(cross);
      Object.assign(pen, { lineWidth: 1.5 }).stroke(ring);
    }
    pen.font = "22px system-ui, sans-serif";
    pen.fillStyle = "#ffffffd0";
    pen.fillRect(6, height - 50, 16 + Math.max(bar.share * width, pen.measureText(bar.label).width), 44);
    pen.fillStyle = "#1d2733";
    pen.fillRect(14, height - 18, bar.share * width, 5);
    pen.fillText(bar.label, 14, height - 26);
  }

  function show(frame) {
    slider.value = frame;
    label.value = `frame ${frames[frame]}`;
    movies.forEach((movie) => draw(movie, frame));
  }

  let timer = null;
  function play(playing) {
    clearInterval(timer);
    timer = playing ? setInterval(() => show((slider.valueAsNumber + 1) % frames.length), 80) : null;
    button.textContent = playing ? "Pause" : "Play";
  }

  slider.max = frames.length - 1;
  slider.oninput = () => { play(false); show(slider.valueAsNumber); };
  button.onclick = () => play(timer === null);
  show(frames.length >> 1);
  play(!matchMedia("(prefers-reduced-motion: reduce)").matches);
})();
