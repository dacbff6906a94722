/** A request's headers: a `Headers`, or an object such as Node's `request.headers`. */
export type RequestHeaders =
  | { get(name: string): string | null | undefined }
  | { readonly [name: string]: string | readonly string[] | undefined };

export interface VerifyOptions {
  /** How many seconds the signed time may be from `now`, in either direction. Default: 300. */
  toleranceSeconds?: number;
  /** When the request arrived. Default: the present time. */
  now?: Date;
}

/**
 * Whether a webhook was signed with the secret, and recently.
 *
 * @param body The body as it arrived. JSON that was parsed and written again has another signature.
 * @param header All the request's headers, which works for every profile. Or the value of `Stadttor-Signature`, or
 *   that of `X-Signature`, which covers no time.
 * @param secret The endpoint's secret, or several of which one must fit.
 * @returns False for a missing, malformed, wrong or stale signature. It rejects, with a `TypeError`, only for a
 *   mistake in the receiver: no secret, a parsed body or an unusable option.
 */
export function verifyWebhook(
  body: string | ArrayBuffer | ArrayBufferView,
  header: RequestHeaders | string | readonly string[] | null | undefined,
  secret: string | readonly string[],
  options?: VerifyOptions,
): Promise<boolean>;
