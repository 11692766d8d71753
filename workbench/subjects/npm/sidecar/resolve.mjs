// Packages resolve from the user's project, and those that it lacks from the workbench's cache.
let places;

export function initialize(data) {
  places = data;
}

export async function resolve(specifier, context, next) {
  const isBare = !/^(\.|\/|[a-z]+:)/.test(specifier);
  const parentURL = isBare && context.parentURL?.startsWith(places.own) ? places.project : context.parentURL;
  try {
    return await next(specifier, { ...context, parentURL });
  } catch (error) {
    if (!isBare || error.code !== "ERR_MODULE_NOT_FOUND") throw error;
    return next(specifier, { ...context, parentURL: places.fallback }).catch(() => Promise.reject(error));
  }
}
