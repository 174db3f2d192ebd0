package fault

var systemErrnos []error
