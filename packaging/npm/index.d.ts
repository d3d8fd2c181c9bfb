/** The path of the `softlane` command. */
export function command(): string;

/**
 * Makes Softlane the only Vulkan driver of this process and its children, as `softlane exec` does.
 * Call it on the main thread, before anything starts Vulkan.
 */
export function select(): void;
