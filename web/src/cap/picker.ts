import { withUnit } from "../format";
import { h } from "../ui/dom";
import { button, share } from "../ui/parts";

export interface Scale {
  label: string;
  unit: string;
  /** Null while the card's range is unknown. */
  least: number | null;
  most: number | null;
  /** Where the slider stops. Only a typed number goes lower. */
  floor: number | null;
  value: number | null;
  /** By label. One without a number can still be chosen, for the daemon to work out. */
  presets?: Record<string, number | null>;
}

/** A slider and a number field that move together, within one card's range. */
export class Picker {
  readonly element: HTMLElement;
  /** The label of the preset that was chosen, until the number is changed. */
  preset: string | null = null;
  private readonly number: HTMLInputElement;
  private readonly slider: HTMLInputElement;
  private readonly presets: HTMLButtonElement[];

  constructor(private readonly scale: Scale) {
    const { label, unit, least, most, floor, value } = scale;
    const shared = { max: most, step: 1, value };
    const slides = floor !== null && most !== null && floor < most;
    this.number = h("input", { type: "number", min: least ?? 1, ...shared, "aria-label": label, autofocus: true });
    this.slider = h("input", { type: "range", min: floor, ...shared, "aria-label": "Slider", hidden: !slides });
    this.number.oninput = () => this.choose(null);
    this.slider.oninput = () => {
      this.number.value = this.slider.value;
      this.choose(null);
    };
    this.presets = Object.entries(scale.presets ?? {}).map(([name, amount]) => {
      const press = () => {
        this.number.value = String(amount ?? "");
        this.choose(name);
        this.element.dispatchEvent(new Event("input", { bubbles: true }));
      };
      return button(amount === null ? name : `${name} ${withUnit(amount, unit)}`, press, { name });
    });
    const amount = h("div", { class: "amount" }, this.number, h("span", {}, unit));
    this.element = h("div", { class: "picker" }, amount, this.slider, h("div", { class: "presets" }, this.presets));
    this.choose(null);
  }

  get value(): number {
    return this.number.valueAsNumber;
  }

  /** Why the value cannot be sent. Whether the card takes it is for the daemon to say, with its advice. */
  problem(): string | null {
    const isWhole = this.preset !== null || (Number.isInteger(this.value) && this.value >= 1);
    return isWhole ? null : `Give a whole number of ${this.scale.unit}, above 0.`;
  }

  private choose(preset: string | null): void {
    const { slider, number } = this;
    this.preset = preset;
    for (const control of this.presets) control.ariaPressed = String(control.name === preset);
    if (Number.isFinite(this.value)) slider.valueAsNumber = this.value;
    const floor = Number(slider.min);
    slider.style.setProperty("--filled", share(slider.valueAsNumber - floor, Number(slider.max) - floor));
    number.placeholder = preset ?? "";
    number.ariaInvalid = String(number.value !== "" && this.problem() !== null);
  }
}
