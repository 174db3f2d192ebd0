package fault

// Plan 9 has no error numbers.
var transientErrnos []error
