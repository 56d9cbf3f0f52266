package wire

import "github.com/nats-io/nats.go"

// Unheard reports whether m is the NATS server's notice that a message which named m's subject for its reply had no
// subscriber.
func Unheard(m *nats.Msg) bool { return len(m.Data) == 0 && m.Header.Get("Status") == "503" }
