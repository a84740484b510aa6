;; For crossing_host.c.
(module
  (import "env" "call" (func $call (param i32) (result i32)))
  (import "env" "theirs" (tag $theirs (param i64 f64)))
  (tag $ours (export "ours") (param i32))
  (tag $link (param exnref i32))
  (global $chain (mut exnref) (ref.null exn))
  (table $kept 1 exnref)

  (func $throw (export "throw") (param i32) (throw $ours (local.get 0)))

  (func (export "catch") (param i32) (result i32)
    try (result i32)
      (call $call (local.get 0))
    catch $ours
      (i32.add (i32.const 1000))
    catch $theirs
      i64.trunc_f64_s
      i64.add
      i32.wrap_i64
    catch_all
      i32.const -1
    end)

  (func $capture (param i32) (result exnref)
    (block (result exnref) (try_table (catch_all_ref 0) (call $throw (local.get 0))) (unreachable)))

  (func $open (param exnref) (result i32)
    (block (result i32) (try_table (catch $ours 0) (throw_ref (local.get 0))) (unreachable)))

  ;; Makes many references, while a few others wait in a local, a table and the payload of a global's exception.
  (func (export "churn") (param $count i32) (result i32) (local $held exnref) (local $sum i32)
    (local.set $held (call $capture (i32.const 1)))
    (table.set $kept (i32.const 0) (call $capture (i32.const 20)))
    (global.set $chain
      (block (result exnref)
        (try_table (catch_all_ref 0) (throw $link (call $capture (i32.const 300)) (i32.const 4000)))
        (unreachable)))
    (loop
      (drop (call $call (i32.const 0)))
      (drop (call $capture (local.get $count)))
      (br_if 0 (local.tee $count (i32.sub (local.get $count) (i32.const 1)))))
    (block (result exnref i32) (try_table (catch $link 0) (throw_ref (global.get $chain))) (unreachable))
    (local.set $sum)
    (i32.add (call $open) (local.get $sum))
    (i32.add (call $open (local.get $held)))
    (i32.add (call $open (table.get $kept (i32.const 0)))))
  (func (export "litter") (drop (call $capture (i32.const 9)))))
