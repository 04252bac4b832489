/** An input or an output, as the model declares it. */
export interface Feature {
  name: string;
  /** The port that holds its tensor. */
  port: string;
  /** "tensor", "number", "image", "label" or "probabilities". */
  type: string;
  description: string;
  dtype?: string;
  /** For an image: "rgb", "bgr", "gray" or "gray_float". */
  color?: string;
  /** For an optional input: the value of each element. `Number()` reads either form. */
  default?: number | string;
}

export interface ModelInterface {
  inputs: Feature[];
  outputs: Feature[];
  /** A classifier's or a detector's classes, in order. */
  labels: (string | number)[];
  metadata: {
    description?: string;
    version?: string;
    author?: string;
    license?: string;
    custom: Record<string, string>;
  };
}
