// One frame for each shipped model: its entropy histogram, and its accuracy under each attack.

export default function ({ data, parentElement: root, setStateValue }) {
  const alpha = slider(root.querySelector("#alpha"), data.alphas, data.alpha, data.visit, draw, () => setStateValue("alpha", alpha.value()));

  function bar(frame, attack, model) {
    const share = frame.accuracy[attack];
    return `<div class="${model}"><i style="width:calc((100% - 4em) * ${share})"></i>${percent(share)}</div>`;
  }

  function draw() {
    const [baseline, chosen, most] = [data.frames[0], data.frames[alpha.index()], data.maxEntropy];
    root.querySelector("#entropy").innerHTML = histograms(data.frames, "entropy", alpha.index(), most, [[0, 0], [1, 1], [2, 2]]);
    root.querySelector("#accuracy").innerHTML = Object.entries(data.attacks)
      .map(([attack, name]) => `<b>${name}</b><div>${bar(baseline, attack, "baseline")}${bar(chosen, attack, "chosen")}</div>`)
      .join("");
  }

  draw();
}
