// The Play button and the time slider. The instant at which playback stops is stored in the state's `t`.
import { createButton } from "#report/ui/controls.js";
import { createRegion, navigate, state } from "#report/ui/router.js";

/** Seconds by which a key moves the slider. @type {Record<string, number>} */
const KEY_STEPS_S = { ArrowLeft: -0.1, ArrowDown: -0.1, ArrowRight: 0.1, ArrowUp: 0.1, PageDown: -1, PageUp: 1 };

export class Playback {
  timeS = 0;
  #frameRequest = 0;
  #isAtDefault = true;

  /**
   * @param {number} durationS
   * @param {number} defaultS The instant that is shown while the state has no `t`.
   * @param {(timeS: number) => void} drawFrame First called when the router renders `node`.
   */
  constructor(durationS, defaultS, drawFrame) {
    this.durationS = durationS;
    this.drawFrame = drawFrame;
    this.button = createButton("play", "Play", () => (this.isPlaying ? this.stopAt(this.timeS) : this.#play()), {
      id: "play",
    });
    this.slider = html("input", {
      id: "time",
      type: "range",
      min: 0,
      max: durationS,
      step: "any",
      "aria-label": "Time",
      "data-focus": "time",
    });
    this.slider.addEventListener("input", () => {
      this.#pause();
      this.#seek(this.slider.valueAsNumber);
    });
    this.slider.addEventListener("change", () => this.stopAt(this.timeS));
    this.slider.addEventListener("keydown", (event) => {
      const stepS = KEY_STEPS_S[event.key];
      if (!stepS || event.altKey) return;
      event.preventDefault();
      this.stopAt(this.timeS + stepS);
    });
    this.output = html("span", { class: "elapsed" });
    const binding = createRegion(["t"], () => {
      const requestedS = Number.parseFloat(state.t ?? "");
      this.#pause();
      this.#seek(known(requestedS) ? requestedS : defaultS);
      this.#isAtDefault = !known(requestedS);
      return undefined;
    });
    this.node = div("player", this.button, this.slider, this.output, binding);
  }

  get isPlaying() {
    return this.#frameRequest !== 0;
  }

  /** @param {number} timeS */
  stopAt(timeS) {
    this.#pause();
    this.#seek(timeS);
    navigate({ t: Number(this.timeS.toFixed(3)) }, { replace: true });
  }

  /** @param {number} timeS */
  #seek(timeS) {
    this.timeS = clamp(timeS, 0, this.durationS);
    this.#isAtDefault = false;
    this.slider.value = String(this.timeS);
    this.output.textContent = `${fixed(this.timeS, 1)} of ${seconds(this.durationS)}`;
    this.slider.ariaValueText = this.output.textContent;
    this.drawFrame(this.timeS);
  }

  #play() {
    const startS = this.#isAtDefault || this.timeS > this.durationS - 0.01 ? 0 : this.timeS;
    const originMs = performance.now() - 1000 * startS;
    const advance = () => {
      const timeS = (performance.now() - originMs) / 1000;
      if (!this.node.isConnected || this.node.closest("[hidden]")) this.#pause();
      else if (timeS >= this.durationS) this.stopAt(this.durationS);
      else {
        this.#seek(timeS);
        this.#frameRequest = requestAnimationFrame(advance);
      }
    };
    this.button.textContent = "Pause";
    this.#frameRequest = requestAnimationFrame(advance);
  }

  #pause() {
    cancelAnimationFrame(this.#frameRequest);
    this.#frameRequest = 0;
    this.button.textContent = "Play";
  }
}
