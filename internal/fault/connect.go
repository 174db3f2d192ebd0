package fault

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"
)

// A Status stands for a response that cannot be returned.
type Status int

func (s Status) Error() string {
	return strings.TrimSpace(fmt.Sprintf("status %d %s", int(s), http.StatusText(int(s))))
}

// A ConnectError keeps the status and the hint of a proxy that refused CONNECT,
// which net/http would drop.
type ConnectError struct {
	Status int
	After  time.Duration
}

func (e *ConnectError) Error() string {
	return "proxy answered CONNECT with " + Status(e.Status).Error()
}

// ConnectStatus returns how a proxy refused CONNECT, if that is what err says.
// Unless it is a ConnectError, all that is left of the answer is its reason phrase.
func ConnectStatus(err error) (ConnectError, bool) {
	var refused *ConnectError
	if errors.As(err, &refused) {
		return *refused, true
	}
	switch phrase := innermost(err).Error(); phrase {
	case "Service Temporarily Unavailable": // nginx
		return ConnectError{Status: http.StatusServiceUnavailable}, true
	case "Gateway Time-out": // nginx and haproxy
		return ConnectError{Status: http.StatusGatewayTimeout}, true
	default:
		for status := http.StatusBadRequest; status < 600; status++ {
			if phrase != "" && phrase == http.StatusText(status) {
				return ConnectError{Status: status}, true
			}
		}
		return ConnectError{}, false
	}
}
