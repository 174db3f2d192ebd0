package limit

import (
	"strings"
	"testing"
	"time"
)

func TestRouteName(t *testing.T) {
	for path, want := range map[string]string{"": "", "/": "", "/42": "", "/login": "login", "/api/v2/users/7/keys": "users"} {
		equal(t, path, routeName(path), want)
	}
}

func TestRoutesAreBounded(t *testing.T) {
	var rs routes
	for i := range 100 {
		name := strings.Repeat("a", i+1)
		rs.record(epoch, rs.find(name), &report{quotaName: name, quotas: left(5, time.Hour).quotas})
	}
	equal(t, "routes", len(rs.all), maxRoutes)
}

func TestNewRouteProbesASpentQuotaUnlessTwoRoutesReportIt(t *testing.T) {
	var rs routes
	spend := func(path string) { rs.record(epoch, rs.find(path), left(0, time.Hour)) }
	spend("/a")
	b := rs.find("/b")
	equal(t, "the probe's wait", until(rs.next(epoch, b), epoch), 0)
	b.pending++
	equal(t, "the wait behind it", until(rs.next(epoch, b), epoch), time.Hour)
	spend("/c")
	equal(t, "the wait once two report it", until(rs.next(epoch, rs.find("/d")), epoch), time.Hour)
}
