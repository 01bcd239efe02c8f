import { live } from "../api/live";
import { moment, unixSeconds } from "../time";
import { Choice, field, group, type Options, textInput } from "./form";

const [FOR_GOOD, KEEP, CUSTOM] = ["", "keep", "custom"];
const SPANS: Options = [
  [FOR_GOOD, "For good"],
  ["30m", "30 min"],
  ["2h", "2 h"],
  ["8h", "8 h"],
  [CUSTOM, "Other"],
];

/** How long a cap, a clock limit or a policy lasts. One that has an end keeps it unless the reader chooses another. */
export class Lifetime {
  readonly element: HTMLElement;
  private readonly choice: Choice;
  private readonly custom = textInput({ value: "1h" });

  constructor(private readonly expires: string | null | undefined) {
    const kept: Options = expires ? [[KEEP, `Until ${moment(unixSeconds(expires), live.now())}`]] : [];
    this.choice = new Choice("How long", "radio", [...kept, ...SPANS], [expires ? KEEP : FOR_GOOD]);
    const customField = field("Duration", this.custom, "Such as 45m, 1h30m or 2d.");
    customField.hidden = true;
    this.choice.element.oninput = () => (customField.hidden = this.choice.value !== CUSTOM);
    this.element = group(this.choice.element, customField);
  }

  get keepsEnd(): boolean {
    return this.choice.value === KEEP;
  }

  /** Unlike `span`, it does not change as time passes. */
  get chosen(): string {
    return `${this.choice.value} ${this.custom.value}`;
  }

  /** The request's `for`. Undefined is for good. */
  get span(): string | undefined {
    if (this.keepsEnd) return `${Math.max(1, Math.round(unixSeconds(this.expires ?? "") - live.now()))}s`;
    return this.choice.value === CUSTOM ? this.custom.value.trim() : this.choice.value || undefined;
  }

  /** Throws if the end that was to be kept has come while the form was open. */
  check(): void {
    if (this.keepsEnd && unixSeconds(this.expires ?? "") <= live.now()) {
      throw new Error("That time has passed. Choose how long it should last.");
    }
  }
}
