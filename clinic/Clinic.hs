-- Without the first two flags, rounds would share their results. The third lets a loop be preempted.
{-# OPTIONS_GHC -fno-full-laziness -fno-cse -fno-omit-yields #-}

-- | The programs that run on GHC. src/main.rs says how they are named and called.
module Main (main) where

import Control.Concurrent
import Control.Exception (evaluate)
import Control.Monad
import Data.List (foldl')
import Foreign.C.Types
import GHC.Clock (getMonotonicTime)
import GHC.Conc (getNumProcessors, labelThread, par, pseq)
import System.Environment (getArgs)
import System.Exit (die)

-- | Each has its arguments, its options for the runtime, and what it does.
programs :: Int -> [(String, String, IO ())]
programs cores =
  [ -- An unsafe foreign call keeps its capability. The cure is a safe one.
    ("hog sick", "-N2", hog unsafeSleep),
    ("hog cured", "-N2", hog safeSleep),
    -- So many threads take turns that each waits 400 ms. The cure is fewer at a time.
    ("backlog.waits sick", "-N1", threads 21),
    ("backlog.waits cured", "-N1", threads 2),
    -- One thread does all the jobs. The cure shares them out.
    ("serial sick", "-N2", threads 1),
    ("serial cured", "-N2", threads 2),
    -- A spark for each of more items than a pool holds. The cure is one for each chunk.
    ("spark-overflow sick", "-N2 -A32m", rounds (sparkChunks 1)),
    ("spark-overflow cured", "-N2 -A32m", rounds (sparkChunks 1000)),
    -- A spark for every addition. The cure is a cut-off.
    ("tiny-sparks sick", "-N2 -qg -A16m", rounds (parFib 1 30)),
    ("tiny-sparks cured", "-N2 -qg -A16m", rounds (parFib 22 34)),
    -- Far more busy capabilities than cores. The cure is one for each core.
    ("cpu-starved sick", "-N" ++ show (6 * cores), threads (6 * cores)),
    ("cpu-starved cured", "-N" ++ show cores, threads cores),
    -- Data outlives a small allocation area, and is copied. The cure is a larger area.
    ("gc-bound sick", "-N1 -A1m", rounds (shortLived 100000)),
    ("gc-bound cured", "-N1 -A64m", rounds (shortLived 100000)),
    ("healthy.idle well", "-N2", threadDelay 3500000),
    ("healthy.busy well", "-N2", threads 4),
    ("healthy.fork-join well", "-N2", rounds (parFib 26 38)),
    ("healthy.start-stop well", "-N2", startStop)
  ]

foreign import ccall unsafe "sleep" unsafeSleep :: CUInt -> IO CUInt

foreign import ccall safe "sleep" safeSleep :: CUInt -> IO CUInt

hog :: (CUInt -> IO CUInt) -> IO ()
hog sleep = do
  myThreadId >>= (`labelThread` "report")
  _ <- sleep 1
  threadDelay 500000

-- | So many busy threads, spread over the capabilities.
threads :: Int -> IO ()
threads count = do
  end <- (+ 3.5) <$> getMonotonicTime
  done <- newEmptyMVar
  forM_ [1 .. count] $ \n -> forkOn n (roundsUntil end (job 25) >> putMVar done ())
  replicateM_ count (takeMVar done)

-- | A little serial setting up, and an exit while most of a burst is queued.
startStop :: IO ()
startStop = do
  end <- (+ 0.2) <$> getMonotonicTime
  roundsUntil end (job 25)
  forM_ [1 .. 200] $ forkIO . void . evaluate . job 25
  threadDelay 100000

-- | Each round gets its number, so that it has to be computed anew.
rounds :: (Int -> Int) -> IO ()
rounds work = getMonotonicTime >>= \now -> roundsUntil (now + 3.5) work

roundsUntil :: Double -> (Int -> Int) -> IO ()
roundsUntil end work = go 0
  where
    go n = do
      now <- getMonotonicTime
      when (now < end) $ evaluate (work n) >> go (n + 1)

-- | Work that allocates nothing, and grows like the Fibonacci numbers.
job :: Int -> Int -> Int
job size seed
  | size < 2 = seed + size
  | otherwise = job (size - 1) seed + job (size - 2) seed

parFib :: Int -> Int -> Int -> Int
parFib cutoff size seed
  | size <= cutoff = job size seed
  | otherwise = a `par` b `pseq` a + b
  where
    a = parFib cutoff (size - 1) seed
    b = parFib cutoff (size - 2) seed

sparkChunks :: Int -> Int -> Int
sparkChunks chunk seed = foldr par () parts `pseq` sum (reverse parts)
  where
    parts = [sum [job 15 (seed + n) | n <- [from .. from + chunk - 1]] | from <- [0, chunk .. 99999]]

-- | Builds a list that stays alive until it has been read twice.
shortLived :: Int -> Int -> Int
shortLived size seed = foldl' (+) 0 items + foldl' max 0 items
  where
    items = reverse [seed .. seed + size]

main :: IO ()
main = do
  chosen <- unwords <$> getArgs
  known <- programs <$> getNumProcessors
  case [run | (arguments, _, run) <- known, arguments == chosen] of
    run : _ -> run
    []
      | null chosen -> forM_ known $ \(arguments, options, _) -> putStrLn (arguments ++ " +RTS " ++ options)
      | otherwise -> die "no such program; run without arguments for the list"
