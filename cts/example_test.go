package cts_test

import (
	"context"
	"fmt"
	"log"
	"regexp"

	"github.com/gohal/gohal/cts"
)

func ExampleCheck() {
	report, err := cts.Check(context.Background(), cts.Config{
		URI:    "local",
		Filter: regexp.MustCompile(`^export/subspans$|^share/dma-buf$`),
		Progress: func(result cts.Result, done, total int) {
			fmt.Printf("[%d/%d] %s: %s\n", done, total, result.Name, result.Status)
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(report)
	fmt.Println("missing:", report.Results[1].Missing)
	// Output:
	// [1/2] export/subspans: pass
	// [2/2] share/dma-buf: skip
	// 1 passed, 0 failed, 1 skipped
	// missing: dma-buf
}

func ExampleCases() {
	for _, name := range cts.Cases(cts.Config{Filter: regexp.MustCompile(`^transfer/chain/`)}) {
		fmt.Println(name)
	}
	// Output:
	// transfer/chain/queue
	// transfer/chain/stream
	// transfer/chain/list
	// transfer/chain/slots
}
