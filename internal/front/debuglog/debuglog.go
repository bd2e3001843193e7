// Package debuglog writes a device's debug messages, by topic, to slog.
package debuglog

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"

	"github.com/gohal/gohal/hal"
)

// Variable is the environment variable that chooses the topics.
const Variable = "GOHAL_DEBUG"

// Topic is a kind of message.
type Topic uint8

// The topics.
const (
	API Topic = iota
	Sync
	Memory
	Copy
)

var names = []string{API: "api", Sync: "sync", Memory: "mem", Copy: "copy"}

// Log is where messages go. Its zero value is off.
type Log struct {
	logger *slog.Logger
	topics uint8
}

// New returns a log of the topics in a list such as "api,mem", "all" or "off". With no list,
// it has all topics if there is a logger, and none otherwise. A nil logger
// writes to standard error.
func New(logger *slog.Logger, list string) (Log, error) {
	const all = 1<<8 - 1
	log, off := Log{logger: logger}, false
	for name := range strings.FieldsFuncSeq(strings.ToLower(list), func(r rune) bool { return r == ',' || r == ' ' }) {
		switch topic := slices.Index(names, name); {
		case topic >= 0:
			log.topics |= 1 << topic
		case slices.Contains([]string{"all", "1", "on", "true", "yes"}, name):
			log.topics = all
		case slices.Contains([]string{"none", "0", "off", "false", "no"}, name):
			off = true
		default:
			return Log{}, fmt.Errorf("%w: %s names the topic %q; the topics are %s, all and off",
				hal.ErrInvalidArgument, Variable, name, strings.Join(names, ", "))
		}
	}
	if logger == nil {
		log.logger = slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelDebug}))
	} else if log.topics == 0 && !off && logger.Enabled(context.Background(), slog.LevelDebug) {
		log.topics = all
	}
	return log, nil
}

// On reports whether a topic is wanted. Callers ask before they build a
// message, so that a log that is off costs one test.
func (l *Log) On(t Topic) bool { return l.topics&(1<<t) != 0 }

// Print writes a message.
func (l *Log) Print(t Topic, message string, attrs ...slog.Attr) {
	attrs = append(attrs, slog.String("topic", names[t]))
	l.logger.LogAttrs(context.Background(), slog.LevelDebug, message, attrs...)
}
