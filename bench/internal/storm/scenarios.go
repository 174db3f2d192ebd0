package storm

import "time"

const minute = time.Minute

var (
	blip   = Down(0, 2*time.Second)
	outage = Down(0, 24*time.Hour)
)

// Targets are the scenarios that the default policy is held to.
func Targets() []Scenario {
	return []Scenario{
		{Name: "Burst", Calls: 1000, Server: blip, MinSuccess: 100, MaxLoad: 2.3, MaxPeak: 150},
		{Name: "Steady", Calls: 12000, Over: minute, Server: Down(10*time.Second, 12*time.Second), MinSuccess: 100, MaxLoad: 1.1},
		{Name: "Outage", Calls: 24000, Over: 2 * minute, Server: outage, MaxLoad: 1.05},
		{Name: "Flaky 30%", Calls: 12000, Over: minute, Server: Flaky(0.3), MinSuccess: 99.5, MaxLoad: 1.5},
		{Name: "Flaky 50%", Calls: 12000, Over: minute, Server: Flaky(0.5), MinSuccess: 95, MaxLoad: 2},
		{Name: "Rate limit", Calls: 1000, Server: RateLimit(50), MinSuccess: 99, MaxLoad: 3},
		{Name: "Overload", Calls: 24000, Over: 2 * minute, Server: Overload(250), MinSuccess: 97, MaxLoad: 1.65},
		{Name: "Lone call", Calls: 1, Server: Down(0, 10*time.Second), MinSuccess: 100},
		{Name: "In a row", Calls: 20, Workers: 1, Server: FailsEach(3), MinSuccess: 100},
		{Name: "Bad path 10%", Calls: 12000, Over: minute, BadPath: 0.1, Server: Flaky(0.02), MinSuccess: 99, MaxLoad: 1.25},
		{Name: "Overload, 300 units", Calls: 24000, Over: 2 * minute, Server: Overload(300), MinSuccess: 97, MaxLoad: 1.35},
		{Name: "Outage, 100 clients", Calls: 24000, Over: 2 * minute, Clients: 100, Server: outage, MaxLoad: 1.35},
		{Name: "Overload, 100 clients", Calls: 24000, Over: 2 * minute, Clients: 100, Server: Overload(250), MinSuccess: 92},
		{Name: "Blip, 5s deadline", Calls: 64, Timeout: 5 * time.Second, Server: blip, MinSuccess: 97},
		{Name: "Workers, each fails 3 times", Calls: 200, Workers: 20, Server: FailsEach(3), MinSuccess: 97},
		{Name: "Each fails twice", Calls: 1000, Server: FailsEach(2), MinSuccess: 97},
		{Name: "Burst, down for 14s", Calls: 1000, Server: Down(0, 14*time.Second), MinSuccess: 100},
	}
}

// Deadlines are the scenarios in which calls have an ordinary timeout.
func Deadlines() []Scenario {
	const ms, sec = time.Millisecond, time.Second
	steady := func(name string, timeout time.Duration, server Model, minSuccess, maxLoad float64) Scenario {
		return Scenario{Name: name, Calls: 2400, Over: 30 * sec, Timeout: timeout, Server: server, MinSuccess: minSuccess, MaxLoad: maxLoad}
	}
	var all []Scenario
	for _, d := range []time.Duration{250 * ms, 700 * ms, sec} {
		all = append(all, steady("Flaky 15%, "+d.String(), d, Flaky(0.15), 99, 0),
			Scenario{Name: "Blip, " + d.String(), Calls: 40, Timeout: d, Server: Down(0, d/3), MinSuccess: 95})
	}
	slow := steady("Every answer takes 8s, 10s", 10*sec, Flaky(0), 100, 1.02)
	slow.Service = 8 * sec
	return append(all,
		steady("Outage, 700ms", 700*ms, outage, 0, 1.05),
		steady("Room for half, 700ms", 700*ms, Capacity(53), 42, 1.15),
		steady("3% hang, 10s", 10*sec, Hangs(0.03), 99.3, 1.06),
		steady("Black hole, 10s", 10*sec, Hangs(1), 0, 1.02),
		slow)
}

// Lasting returns two minutes of 80 calls a second, at random times, to a server
// that has too little capacity for them.
func Lasting(capacity float64, clients int, timeout time.Duration) Scenario {
	return Scenario{Calls: 9600, Over: 2 * minute, Random: true, Clients: clients, Timeout: timeout, Server: Capacity(capacity)}
}

// Hard are the scenarios that tokens kept by one client, for each host, find hardest.
func Hard() []Scenario {
	return []Scenario{
		{Name: "Blip, 5s deadline, 300ms a request", Calls: 64, Timeout: 5 * time.Second, Service: 300 * time.Millisecond, Server: blip},
		{Name: "Flaky 70%", Calls: 12000, Over: minute, Server: Flaky(0.7)},
		{Name: "Burst, down for 25s", Calls: 1000, Server: Down(0, 25*time.Second)},
		{Name: "Rate limit, 3,000 calls", Calls: 3000, Server: RateLimit(50)},
		{Name: "Bad path 30%", Calls: 12000, Over: minute, BadPath: 0.3, Server: Flaky(0.02)},
	}
}

// Variations move the targets' rates, sizes and service times, to show whether
// the rule was fitted to them.
func Variations() []Scenario {
	return []Scenario{
		{Name: "Burst of 100", Calls: 100, Server: blip},
		{Name: "Burst of 10,000", Calls: 10000, Server: blip},
		{Name: "Burst, down for 10s", Calls: 1000, Server: Down(0, 10*time.Second)},
		{Name: "Burst, down for 20s", Calls: 1000, Server: Down(0, 20*time.Second)},
		{Name: "Burst, 500ms a request", Calls: 1000, Service: 500 * time.Millisecond, Server: blip},
		{Name: "Burst, 3s a request", Calls: 1000, Service: 3 * time.Second, Server: blip},
		{Name: "Steady, 1,000/s at random", Calls: 30000, Over: minute / 2, Random: true, Server: Down(10*time.Second, 12*time.Second)},
		{Name: "Outage, 20/s", Calls: 2400, Over: 2 * minute, Server: outage},
		{Name: "Outage, 2/s", Calls: 240, Over: 2 * minute, Server: outage},
		{Name: "Flaky 50%, 5/s at random", Calls: 600, Over: 2 * minute, Random: true, Server: Flaky(0.5)},
		{Name: "Rate limit of 10/s, 300 calls", Calls: 300, Server: RateLimit(10)},
		{Name: "Rate limit of 200/s, 4,000 calls", Calls: 4000, Server: RateLimit(200)},
		{Name: "Overload at random", Calls: 24000, Over: 2 * minute, Random: true, Server: Overload(250)},
		{Name: "Overload, 210 units", Calls: 24000, Over: 2 * minute, Server: Overload(210)},
		{Name: "Overload, 10 clients", Calls: 24000, Over: 2 * minute, Clients: 10, Server: Overload(250)},
	}
}
